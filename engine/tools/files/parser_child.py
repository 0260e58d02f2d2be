"""The child's side of `parsing`: limits first, then one answer. It imports next to nothing, to start fast."""

import json
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

MAX_PARSE_S = 30
MAX_PARSE_MEMORY_BYTES = 1024 * 1024 * 1024
MEMORY_CHECK_S = 0.05
EXIT_OUT_OF_MEMORY = 3


def serve(parse: Callable[..., dict[str, Any]]) -> None:
    """Read a line of JSON options and then the data from standard input, and print what `parse` returns."""
    _limit_ourselves()
    try:
        options = json.loads(sys.stdin.buffer.readline())
        answer = json.dumps(parse(sys.stdin.buffer.read(), **options), ensure_ascii=False)
        # Broken PDFs yield lone surrogates, which could be neither stored nor sent.
        sys.stdout.buffer.write(answer.encode(errors="replace"))
    except MemoryError:
        os._exit(EXIT_OUT_OF_MEMORY)


def _limit_ourselves() -> None:
    signal.alarm(MAX_PARSE_S)  # Ends us even inside C code, and even if the service is gone.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    sys.dont_write_bytecode = True
    if sys.platform == "darwin":
        threading.Thread(target=_watch_memory, daemon=True).start()
    else:
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        most = MAX_PARSE_MEMORY_BYTES if hard == resource.RLIM_INFINITY else min(MAX_PARSE_MEMORY_BYTES, hard)
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def _watch_memory() -> None:
    """For macOS, which does not enforce RLIMIT_AS, and gives `ru_maxrss` in bytes."""
    while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss <= MAX_PARSE_MEMORY_BYTES:
        time.sleep(MEMORY_CHECK_S)
    os._exit(EXIT_OUT_OF_MEMORY)
