"""A script's files, frozen as one text. The admin who approves it reads the very bytes that are unpacked to run."""

import posixpath
import re
from pathlib import Path

from engine.kernel.masking import Mask
from engine.kernel.refusals import Code, Refusal
from engine.tools.files.workspace import MOUNT_POINT, Workspace, quoted
from storage.files import Content

MAX_FILES = 50
MAX_BYTES = 500_000
NAME = "script.txt"

_HEADING = re.compile(rb"===== (.+) \((\d+) bytes\) =====\n")
_PATH = re.compile(r"[\w-]*[./][\w./-]+")


def freeze(workspace: Workspace, folder: str, mask: Mask) -> Content:
    entries = [entry for entry in workspace.entries(folder) if "__pycache__/" not in entry.path]
    if not 0 < len(entries) <= MAX_FILES or sum(entry.size for entry in entries) > MAX_BYTES:
        raise Refusal(
            Code.TOO_LARGE if entries else Code.NOT_FOUND,
            "A script's folder must hold from 1 to {files} files, of {kb} kB in all. Give it a folder of its own.",
            "La carpeta de un script debe tener de 1 a {files} archivos y {kb} kB en total. Dale una carpeta propia.",
            files=MAX_FILES,
            kb=MAX_BYTES // 1000,
        )
    root, frozen = posixpath.normpath(folder.removeprefix(MOUNT_POINT).strip("/")), b""
    for entry in entries:
        name = posixpath.basename(root) if entry.path == root else posixpath.relpath(entry.path, root)
        data = workspace.read(entry.path)
        text = data.decode(errors="replace")
        if not name.isprintable() or mask(text).encode() != data or _HEADING.search(data):
            raise Refusal(
                Code.INVALID,
                "“{path}” is not plain UTF-8 text, or holds a stored secret. Name secrets in `secrets`.",
                "«{path}» no es texto UTF-8 o contiene un secreto guardado. Nómbralos en `secrets`.",
                path=quoted(entry.path),
            )
        frozen += f"===== {name} ({len(data)} bytes) =====\n".encode() + data + b"\n"
    return Content(NAME, "text/plain", frozen)


def require_its_files(workspace: Workspace, command: str, frozen: bytes) -> None:
    """Refuse a command that names a file of the workspace, which it will not see, unless its copy has that file."""
    words = {posixpath.normpath(word.removeprefix(f"{MOUNT_POINT}/")) for word in _PATH.findall(command)}
    missing = words - {name.decode() for name, _ in _HEADING.findall(frozen)}
    for entry in workspace.entries() if missing else ():
        if missing & {entry.path, posixpath.basename(entry.path)}:
            raise Refusal(
                Code.INVALID,
                "The script would not find “{path}”: it sees only a copy of its `folder`. Give the folder that holds "
                "its files, and name them from there. What it writes goes under $STATE_DIR/.",
                "El script no encontraría «{path}»: solo ve una copia de su carpeta (`folder`). Indica la carpeta de "
                "sus archivos y nómbralos desde ella. Lo que escriba va en $STATE_DIR/.",
                path=quoted(entry.path),
            )


def unpack(frozen: bytes, into: Path) -> None:
    position = 0
    while heading := _HEADING.match(frozen, position):
        file, end = into / heading[1].decode(), heading.end() + int(heading[2])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(frozen[heading.end() : end])
        file.chmod(0o555)
        position = end + 1
