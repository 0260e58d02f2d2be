"""Parsing a stranger's bytes in a child process, where a hang, a crash or a bomb harms nothing else."""

import asyncio
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from engine.tools.children import clean_environment, module_command
from engine.tools.files.parser_child import EXIT_OUT_OF_MEMORY, MAX_PARSE_S

MAX_PARSERS = 3
STARTUP_GRACE_S = 10

# A thread for each running child. The pool's size is the bound, and it holds when a caller is cancelled too.
_SLOTS = ThreadPoolExecutor(MAX_PARSERS, thread_name_prefix="parser")


class TooCostly(Exception):
    """The parser ran out of time or memory."""


class Unparsable(Exception):
    """The parser failed on this data."""


async def parse_in_child(module: str, data: bytes, **options: str | None) -> dict[str, Any]:
    """The answer of a module that runs `parser_child.serve`. OSError means that it could not be started."""
    return await asyncio.get_running_loop().run_in_executor(_SLOTS, _parse, module, data, options)


def _parse(module: str, data: bytes, options: dict[str, str | None]) -> dict[str, Any]:
    try:
        child = subprocess.run(
            module_command(module),
            env=clean_environment(),
            input=json.dumps(options).encode() + b"\n" + data,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Parsers quote the file in their warnings.
            timeout=MAX_PARSE_S + STARTUP_GRACE_S,
        )
    except subprocess.TimeoutExpired:
        raise TooCostly from None
    if child.returncode in (EXIT_OUT_OF_MEMORY, -signal.SIGALRM, -signal.SIGKILL):
        raise TooCostly
    if child.returncode != 0:
        raise Unparsable
    answer: dict[str, Any] = json.loads(child.stdout)
    return answer
