"""A file as a model can take it: as text, as an image, or as a scanned PDF."""

import base64
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.tools.files.parsing import TooCostly, Unparsable, parse_in_child
from engine.tools.files.workspace import MAX_FILE_BYTES, MEGABYTE, quoted

# The model's API takes 32 MB a request, counted in base64, which adds a third.
MAX_SCAN_BYTES = 20 * MEGABYTE
MAX_SCAN_PAGES = 100

TEXT_TYPES = {
    ".csv": "text/csv",
    ".htm": "text/html",
    ".html": "text/html",
    ".json": "application/json",
    ".md": "text/markdown",
    ".tsv": "text/tab-separated-values",
    ".xml": "application/xml",
}

_PROBLEMS: dict[str, tuple[Code, Phrase]] = {
    "unknown_kind": (
        Code.INVALID,
        Phrase(
            "it is another kind of file. Export it as PDF, CSV or UTF-8 text and send it again",
            "es otro tipo de archivo. Expórtalo a PDF, CSV o texto UTF-8 y vuelve a enviarlo",
        ),
    ),
    "broken": (
        Code.INVALID,
        Phrase(
            "it is damaged or incomplete. Save it again and send the new copy",
            "está dañado o incompleto. Guárdalo de nuevo y envía esa copia",
        ),
    ),
    "no_text": (
        Code.INVALID,
        Phrase(
            "it has no text. If it holds pictures, export it as PDF and send that",
            "no tiene texto. Si contiene imágenes, expórtalo a PDF y envía ese archivo",
        ),
    ),
    "encrypted": (
        Code.INVALID,
        Phrase(
            "it is protected with a password. Send a copy without one",
            "está protegido con contraseña. Envía una copia sin ella",
        ),
    ),
    "too_large": (
        Code.TOO_LARGE,
        Phrase(
            "it is over {most} MB. Send it in smaller parts",
            "ocupa más de {most} MB. Envíalo en partes más pequeñas",
            most=MAX_FILE_BYTES // MEGABYTE,
        ),
    ),
    "too_costly": (
        Code.TOO_LARGE,
        Phrase(
            "it takes too much time or memory. Send only the part that matters",
            "requiere demasiado tiempo o memoria. Envía solo la parte que importa",
        ),
    ),
    "scan_too_large": (
        Code.TOO_LARGE,
        Phrase(
            "a scanned PDF can have {pages} pages and {most} MB at most. Send it in smaller parts",
            "un PDF escaneado puede tener {pages} páginas y {most} MB como mucho. Envíalo por partes",
            pages=MAX_SCAN_PAGES,
            most=MAX_SCAN_BYTES // MEGABYTE,
        ),
    ),
}


@dataclass(frozen=True)
class Reading:
    """`text` is the whole text, however long. For an image or a scan it is empty: send the bytes themselves."""

    kind: Literal["text", "image", "scan"]
    media_type: str
    text: str
    copy: bytes = b""
    """To send in place of an image that is too large, or on its side. The media type is the copy's."""


async def read_file(name: str, data: bytes) -> Reading:
    """Read a file, judging its kind by its content and not by its name."""
    if len(data) > MAX_FILE_BYTES:
        raise _refusal(name, "too_large")
    suffix = PurePosixPath(name).suffix.lower()
    try:
        found = await parse_in_child("engine.tools.files.formats", data, suffix=suffix)
    except TooCostly:
        raise _refusal(name, "too_costly") from None
    except Unparsable:
        raise _refusal(name, "broken") from None
    except OSError as error:
        raise Refusal(
            Code.UNAVAILABLE,
            "I cannot read “{name}” just now ({cause}). Send it again in a moment.",
            "Ahora mismo no puedo leer «{name}» ({cause}). Vuelve a enviarlo en un momento.",
            name=quoted(name),
            cause=error.strerror,
        ) from None

    match found:
        case {"problem": problem}:
            raise _refusal(name, problem)
        case {"kind": "scan", "pages": pages} if pages > MAX_SCAN_PAGES or len(data) > MAX_SCAN_BYTES:
            raise _refusal(name, "scan_too_large")
    media_type = found.get("media_type") or TEXT_TYPES.get(suffix, "text/plain")
    return Reading(found["kind"], media_type, found.get("text", ""), base64.b64decode(found.get("copy", "")))


def _refusal(name: str, problem: str) -> Refusal:
    code, reason = _PROBLEMS[problem]
    return Refusal(
        code,
        "I cannot read “{name}”: {reason}. I can read text files (such as TXT, Markdown, CSV and JSON), Word's docx, "
        "PDFs, and JPEG, PNG, GIF and WebP images.",
        "No puedo leer «{name}»: {reason}. Puedo leer archivos de texto (como TXT, Markdown, CSV y JSON), "
        "docx de Word, PDF e imágenes JPEG, PNG, GIF y WebP.",
        name=quoted(name),
        reason=reason,
    )
