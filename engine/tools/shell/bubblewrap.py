"""What a confined command can see, as bubblewrap's options."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from engine.tools.shell.limits import SHM_BYTES, TMP_BYTES

HOME = "/workspace"
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")

# Named one by one: /etc also holds password hashes, private keys and the settings of other services.
SYSTEM_SETTINGS = (
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "java-*",
    "ld.so.*",
    "ld-musl-*",
    "localtime",
    "mime.types",
    "os-release",
    "pki/ca-trust",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
)
NETWORK_SETTINGS = ("gai.conf", "hosts", "nsswitch.conf", "resolv.conf")

ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns"),
    *("--cap-drop", "ALL"),
    *("--uid", "1000", "--gid", "1000", "--hostname", "sandbox"),
    *("--new-session", "--die-with-parent"),
)


@contextmanager
def confinement(
    bwrap: str,
    *,
    folder: str,
    network: bool,
    env: Mapping[str, str],
    hidden: Iterable[str],
    shown: Mapping[str, str] = {},
) -> Iterator[tuple[list[str], list[int]]]:
    """The arguments to put before a command, and the descriptors that bubblewrap must inherit.

    Start it with an empty environment: the command can read bubblewrap's own in /proc/1/environ.
    """
    options = [*ISOLATION, *(["--share-net"] if network else [])]
    options += _system(network, [Path(path).resolve() for path in hidden])
    options += ["--proc", "/proc", "--dev", "/dev"]
    options += ["--size", str(SHM_BYTES), "--tmpfs", "/dev/shm"]
    options += ["--size", str(TMP_BYTES), "--tmpfs", "/tmp"]
    options += ["--bind", folder, HOME, "--chdir", HOME]
    for inside, outside in shown.items():
        options += ["--ro-bind", outside, inside]
    # As options, variables such as LD_PRELOAD act on the command and not on bubblewrap, which is outside.
    for name, value in env.items():
        options += ["--setenv", name, value]

    with ExitStack() as files:
        descriptors = []
        for path, text in _invented_files(network).items():
            descriptors.append(files.enter_context(_in_memory(text)))
            options += ["--ro-bind-data", str(descriptors[-1]), path]
        # The root and /dev are memory with no size limit. Under root, /proc can change the host's kernel.
        for path in ("/", "/dev", "/proc"):
            options += ["--remount-ro", path]
        # In a file and not on the command line, where every user of the machine could read the secrets.
        descriptors.append(files.enter_context(_in_memory("".join(f"{option}\0" for option in options))))
        yield [bwrap, "--args", str(descriptors[-1]), "--"], descriptors


def _system(network: bool, hidden: list[Path]) -> Iterator[str]:
    patterns = SYSTEM_SETTINGS + (NETWORK_SETTINGS if network else ())
    settings = [path for pattern in patterns for path in Path("/etc").glob(pattern)]
    for path in [*map(Path, SYSTEM_FOLDERS), *settings]:
        real = path.resolve()
        if str(path) in SYSTEM_FOLDERS and real != path and real.is_relative_to("/usr"):
            yield from ("--symlink", str(real), str(path))
        elif real.exists():
            yield from ("--ro-bind", str(real), str(path))
            for secret in _outermost(secret for secret in hidden if secret.is_relative_to(real)):
                yield from _cover(secret, at=str(path / secret.relative_to(real)))


def _outermost(paths: Iterable[Path]) -> list[Path]:
    distinct = set(paths)
    return [path for path in distinct if distinct.isdisjoint(path.parents)]


def _cover(secret: Path, *, at: str) -> tuple[str, ...]:
    if secret.is_dir():
        return ("--tmpfs", at, "--remount-ro", at)
    return ("--ro-bind", os.devnull, at) if secret.exists() else ()


def _invented_files(network: bool) -> dict[str, str]:
    files = {"/etc/passwd": f"agent:x:1000:1000::{HOME}:/bin/sh\n", "/etc/group": "agent:x:1000:\n"}
    if not network:
        files["/etc/hosts"] = "127.0.0.1 localhost sandbox\n"
    return files


@contextmanager
def _in_memory(text: str) -> Iterator[int]:
    assert sys.platform == "linux"
    with os.fdopen(os.memfd_create("relevo"), "w+b") as file:
        file.write(os.fsencode(text))
        file.seek(0)
        yield file.fileno()
