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
PATH = r"""'[^']+'(?:\\''[^']*')*|"[^"]+"|(?:\\.|\S)+"""
"""Quoted, or with its spaces escaped, as a terminal writes the path of a file dropped on it."""
MENTION = re.compile(rf"(?:^@\s*|(?<=\s)@(?=\S*[./'\"]))({PATH})\s*")
"""Past the start of a line, `@ana` is a person even if there is such a file."""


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
    """Take each `@path` that names a file out of a line. In pasted text, only the first line can attach one."""
    line = dropped(line) or line
    if line.startswith("@") and (whole := _attachment(line[1:].lstrip())):
        return "", (whole,)
    attachments = []

    def take(mention: re.Match[str]) -> str:
        if attachment := _attachment(mention[1]):
            attachments.append(attachment)
            return ""
        if not mention.start() and mimetypes.guess_type(mention[1].strip("'\""))[0]:
            raise Refusal(
                Code.NOT_FOUND,
                "There is no file {path}, so nothing was sent. Check the path, or drop the file on this window.",
                "No existe el archivo {path}; no se ha enviado nada. Revisa la ruta o arrástralo a esta ventana.",
                path=mention[1],
            )
        return mention[0]

    first, newline, rest = line.partition("\n")
    return (MENTION.sub(take, first) + newline + rest).strip(), tuple(attachments)


def dropped(text: str) -> str | None:
    """As `@path`s, if the text is only the full paths of files, which is what dropping them on a terminal types."""
    for paths in ([text.strip()], re.findall(PATH, text)):
        if paths and all(re.match(r"""['"]?/.+/""", path) and _attachment(path) for path in paths):
            return " ".join(f"@{path if re.fullmatch(PATH, path) else shlex.quote(path)}" for path in paths)
    return None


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
    readings = [written]
    with suppress(ValueError):
        if re.fullmatch(PATH, written):
            readings += shlex.split(written)
    for reading in readings:
        with suppress(OSError, RuntimeError):  # Too long to be a path, or in the home of nobody.
            path = Path(reading).expanduser().absolute()
            if path.is_file():
                media_type = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
                return Attachment(str(path), path.name, media_type, path.stat().st_size)
    return None
