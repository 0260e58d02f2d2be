"""Running a shell command in bubblewrap, or unconfined where there is none, always within limits."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from engine.kernel.refusals import Code, Refusal
from engine.tools.children import clean_environment, module_command
from engine.tools.files.workspace import MAX_WORKSPACE_BYTES, quoted
from engine.tools.shell import bubblewrap
from engine.tools.shell.limits import MAX_COMMAND_BYTES, Limit

if TYPE_CHECKING:
    from engine.tools.shell.supervisor import Order

PROBE_TIMEOUT_S = 10
SUPERVISOR_GRACE_S = 30  # On top of the command's own time: to start, measure the folder and clean up.
CLEANUP_TIMEOUT_S = 10

PROGRAM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
HOMEBREW_FOLDER = "/opt/homebrew/bin"


@dataclass(frozen=True)
class Finished:
    """How a command ended. `output` is its standard output and error, in the order they were written."""

    exit_code: int
    output: str
    stopped_by: Limit | None


def available() -> bool:
    """Whether commands are confined here. The first call tries a real sandbox, and later ones remember."""
    return _working_bwrap() is not None


async def run(
    command: str,
    *,
    folder: Path,
    network: bool = False,
    env: Mapping[str, str] = {},
    timeout_s: float = 60,
    hidden: Sequence[Path] = (),
    shown: Mapping[str, Path] = {},
) -> Finished:
    """Run a command in `folder`. Nothing that it starts outlives this call, or the service.

    `shown` are more folders that it can read, by where it sees them. Unless `available()`, the command is not
    confined: it has the network and sees all that the service's user can, whatever the arguments say.
    """
    _check(command, env)
    order = await asyncio.to_thread(_order, command, folder, network, env, timeout_s, hidden)
    order["shown"] = {inside: str(outside) for inside, outside in shown.items()}
    try:
        supervisor = await asyncio.create_subprocess_exec(
            *module_command("engine.tools.shell.supervisor"),
            env=clean_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # It must outlive a signal to the service's group, to clean up.
        )
    except OSError as error:
        raise Refusal(
            Code.UNAVAILABLE,
            "The command could not be started ({cause}). Try again when the machine is less busy.",
            "No se pudo iniciar el comando ({cause}). Vuelve a intentarlo cuando la máquina esté más libre.",
            cause=error.strerror,
        ) from None
    assert supervisor.stdin
    assert supervisor.stdout
    try:
        supervisor.stdin.write(json.dumps(order).encode() + b"\n")
        async with asyncio.timeout(timeout_s + SUPERVISOR_GRACE_S):
            return Finished(**json.loads(await supervisor.stdout.read()))
    except (TimeoutError, ValueError):
        raise Refusal(
            Code.UNKNOWN_RESULT,
            "The process that was watching the command stopped, so its result is unknown. Check what it did "
            "before running it again.",
            "El proceso que vigilaba el comando se detuvo y no se sabe cómo terminó. Comprueba qué hizo "
            "antes de repetirlo.",
        ) from None
    finally:
        supervisor.stdin.close()
        await asyncio.shield(_see_out(supervisor))


async def _see_out(supervisor: asyncio.subprocess.Process) -> None:
    assert supervisor.stdout
    try:
        async with asyncio.timeout(CLEANUP_TIMEOUT_S):
            await supervisor.stdout.read()  # It cannot exit while its report fills the pipe.
            await supervisor.wait()
    except TimeoutError:
        with suppress(ProcessLookupError):
            supervisor.kill()


def _order(
    command: str,
    folder: Path,
    network: bool,
    env: Mapping[str, str],
    timeout_s: float,
    hidden: Sequence[Path],
) -> "Order":
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    bwrap = _working_bwrap()
    on_mac = sys.platform == "darwin"
    basics = {
        "PATH": os.pathsep.join([HOMEBREW_FOLDER, *PROGRAM_FOLDERS] if on_mac else PROGRAM_FOLDERS),
        "HOME": bubblewrap.HOME if bwrap else str(folder.resolve()),
        "LANG": "en_US.UTF-8" if on_mac else "C.UTF-8",
        "TERM": "dumb",
    }
    return {
        "argv": [shutil.which("bash", path=basics["PATH"]) or "/bin/sh", "-c", "--", command],
        "bwrap": bwrap,
        "folder": str(folder.resolve()),
        "network": network,
        "env": {**basics, **env},
        "hidden": [str(path.absolute()) for path in (*hidden, *_homes())],
        "shown": {},
        "timeout_s": timeout_s,
        "quota_bytes": MAX_WORKSPACE_BYTES,
    }


def _homes() -> list[Path]:
    """Home folders are normally outside all that a command sees, but some systems keep them under /usr."""
    homes = [Path("/home"), Path("/usr/home")]
    with suppress(RuntimeError):  # A container's user may have no home.
        homes.append(Path.home())
    # A system account's home can be /bin itself.
    return [home for home in homes if not any(Path(at).is_relative_to(home) for at in PROGRAM_FOLDERS)]


@cache
def _working_bwrap() -> str | None:
    """Being installed proves nothing: containers often forbid namespaces, and old versions lack options."""
    bwrap = shutil.which("bwrap")
    if bwrap is None or sys.platform != "linux":
        return None
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            bubblewrap.confinement(bwrap, folder=folder, network=False, env={}, hidden=()) as (argv, files),
        ):
            argv += ["/bin/sh", "-c", "true"]
            subprocess.run(argv, env={}, pass_fds=files, capture_output=True, timeout=PROBE_TIMEOUT_S, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return bwrap


def _check(command: str, env: Mapping[str, str]) -> None:
    if not _passable(command):
        raise Refusal(
            Code.INVALID,
            "The command is longer than {most:number} bytes or is not plain text. Save it as a script in "
            "the workspace and run that.",
            "El comando pasa de {most:number} bytes o no es texto normal. Guárdalo como script en el "
            "espacio de trabajo y ejecútalo desde ahí.",
            most=MAX_COMMAND_BYTES,
        )
    for name, value in env.items():
        if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) or not _passable(f"{name}={value}"):
            raise Refusal(
                Code.INVALID,
                "“{name}” cannot be an environment variable. Use a name such as API_TOKEN, and plain text "
                "of up to {most:number} bytes as its value.",
                "«{name}» no puede ser una variable de entorno. Usa un nombre como API_TOKEN y, como "
                "valor, texto normal de hasta {most:number} bytes.",
                name=quoted(name),
                most=MAX_COMMAND_BYTES,
            )


def _passable(text: str) -> bool:
    # NUL separates bubblewrap's options, so a value that held one could add options of its own.
    return not re.search("[\0\ud800-\udfff]", text) and len(text.encode()) <= MAX_COMMAND_BYTES
