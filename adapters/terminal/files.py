"""Files on their way in from the disk, and out to it."""

import mimetypes
import re
import shlex
from contextlib import suppress
from pathlib import Path

from conversations.cards import File
from conversations.port import MAX_UPLOAD_BYTES, Attachment
from engine.kernel.refusals import Code, Refusal

DOWNLOADS = "downloads"
"""In the home folder."""
MAX_NAME_CHARS = 60
FIRST_PATH = re.compile(r"""'[^']+'|"[^"]+"|(?:\\.|\S)+""")
"""Quoted, or with its spaces escaped, as a terminal writes the path of a file dropped on it."""


def save(file: File, folder: Path) -> Path:
    """It overwrites nothing: another file of the same name gets a number, and the same one again its earlier path."""
    name = Path(re.sub(r"[^\w.-]+", "_", Path(file.name).name)[-MAX_NAME_CHARS:].lstrip(".-") or "file")
    folder.mkdir(mode=0o700, exist_ok=True)
    path, copies = folder / name, 1
    while path.exists() and path.read_bytes() != file.data:
        copies += 1
        path = folder / f"{name.stem}-{copies}{name.suffix}"
    path.write_bytes(file.data)
    return path


def attached(line: str) -> tuple[str, tuple[Attachment, ...]]:
    """Take `@path` off the front of a line, if there is such a file."""
    if not line.startswith("@"):
        return line, ()
    rest = line[1:].lstrip()
    readings = [(rest, "")]
    if first := FIRST_PATH.match(rest):
        text = rest[first.end() :].strip()
        readings.append((first[0], text))
        with suppress(ValueError):
            readings.append(("".join(shlex.split(first[0])), text))
    for path, text in readings:
        if attachment := _attachment(path):
            return text, (attachment,)
    return line, ()


def read(attachment: Attachment) -> bytes:
    try:
        with Path(attachment.ref).open("rb") as file:
            data = file.read(MAX_UPLOAD_BYTES + 1)
    except OSError:
        raise Refusal(
            Code.NOT_FOUND,
            "I cannot open {path}. Check that it is still there and readable, then attach it again.",
            "No puedo abrir {path}. Comprueba que sigue ahí y que se puede leer, y vuelve a adjuntarlo.",
            path=attachment.ref,
        ) from None
    if len(data) > MAX_UPLOAD_BYTES:
        raise Refusal(
            Code.TOO_LARGE,
            "{name} is over the {most} MB that I can read. Attach a smaller file, or split it.",
            "{name} supera los {most} MB que puedo leer. Adjunta un archivo más pequeño o divídelo.",
            name=attachment.name,
            most=MAX_UPLOAD_BYTES // 2**20,
        )
    return data


def _attachment(written: str) -> Attachment | None:
    with suppress(OSError, RuntimeError):  # Too long to be a path, or in the home of nobody.
        path = Path(written).expanduser().absolute()
        if path.is_file():
            media_type = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
            return Attachment(str(path), path.name, media_type, path.stat().st_size)
    return None
