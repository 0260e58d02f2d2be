"""Telling what a file is and getting its text. Runs in a child process, and imports only what the file needs."""

import base64
import io
import math
import re
from typing import TYPE_CHECKING, Any

from engine.tools.files.parser_child import serve

if TYPE_CHECKING:
    from pypdf import PageObject

PDF = "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
PDF_HEADER_WITHIN_BYTES = 1024
MAX_STAMP_CHARS = 50
"""Scanning apps write a line, such as their own name, over the picture of each page."""
WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
IMAGE_SIGNATURES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
# The model's API takes 5 MB an image, counted in base64, and no longer side once a request has over 20 of them.
MAX_IMAGE_BYTES = 5 * 2**20 * 3 // 4
MAX_IMAGE_SIDE_PX = 2000
# In order of preference. With all encodings to choose from, the detector reads Windows' Spanish as Polish: "Muńoz".
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MAX_CONTROL_SHARE = 0.01


def parse(data: bytes, suffix: str) -> dict[str, Any]:
    """What the file is, by its content: a `kind` with its details, or a `problem`."""
    for media_type, signature in IMAGE_SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return _image(data, media_type)
    # PDF viewers put up with junk before the header, but a text that only mentions one is not a PDF.
    if data.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:PDF_HEADER_WITHIN_BYTES]):
        return _pdf(data)
    # A zip's directory has its names uncompressed.
    if data.startswith(b"PK\x03\x04") and b"word/document" in data and b"[Content_Types].xml" in data:
        return _docx(data)
    return _text(data)


def _image(data: bytes, media_type: str) -> dict[str, Any]:
    """One that the model would refuse, or see on its side, comes with a copy that it takes."""
    from PIL import ExifTags, Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None  # The process's memory is the limit.
    with Image.open(io.BytesIO(data), formats=[media_type.removeprefix("image/")]) as image:
        fits = max(image.size) <= MAX_IMAGE_SIDE_PX and len(data) <= MAX_IMAGE_BYTES
        image.draft(None, (MAX_IMAGE_SIDE_PX, MAX_IMAGE_SIDE_PX))
        # Once a damaged image is in a conversation, the model's API refuses every later turn of it.
        image.load()
        if fits and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return {"kind": "image", "media_type": media_type}
        upright = ImageOps.exif_transpose(image).convert("RGBA")
    upright.thumbnail((MAX_IMAGE_SIDE_PX, MAX_IMAGE_SIDE_PX))
    on_white, copy = Image.new("RGB", upright.size, "white"), io.BytesIO()
    on_white.paste(upright, mask=upright)
    on_white.save(copy, "jpeg", quality=85)
    return {"kind": "image", "media_type": "image/jpeg", "copy": base64.b64encode(copy.getvalue()).decode()}


def _pdf(data: bytes) -> dict[str, Any]:
    from pypdf import PdfReader

    document = PdfReader(io.BytesIO(data))
    # Many statements and invoices are encrypted only against editing, and open with no password.
    if document.is_encrypted and not document.decrypt(""):
        return {"problem": "encrypted"}
    pages = ["\n".join([page.extract_text(), *_filled_in(page)]).replace("\0", "").strip() for page in document.pages]
    stamped = not document.is_encrypted and all(
        len(text) <= MAX_STAMP_CHARS and page.images for text, page in zip(pages, document.pages, strict=True)
    )
    if any(pages) and not stamped:
        marked = (f"[Page {n}]\n{text or '(no text on this page)'}" for n, text in enumerate(pages, start=1))
        return {"kind": "text", "media_type": PDF, "text": "\n\n".join(marked)}
    if document.is_encrypted:  # A scan goes to the model as it is, and its API takes no encrypted PDF.
        return {"problem": "encrypted"}
    return {"kind": "scan", "media_type": PDF, "pages": len(pages)} if pages else {"problem": "broken"}


def _filled_in(page: "PageObject") -> list[str]:
    """What was entered in a form, which is no part of the page's text."""
    entries = {}
    annotations = page.annotations
    for annotation in annotations if isinstance(annotations, list) else ():
        field = annotation.get_object()
        if not isinstance(field, dict) or field.get("/Subtype") != "/Widget":
            continue
        if "/T" not in field and "/Parent" in field:  # One of a group, such as radio buttons.
            field = field["/Parent"]
        if isinstance(field, dict) and "/V" in field and isinstance(value := field["/V"], str) and value:
            entries[field.get("/TU") or field.get("/T")] = value
    return [f"[Form field] {name}: {value}" for name, value in entries.items()]


def _docx(data: bytes) -> dict[str, Any]:
    import mammoth

    from engine.tools.web import pages

    no_pictures = mammoth.images.img_element(lambda image: {})
    html = mammoth.convert_to_html(io.BytesIO(data), convert_image=no_pictures, include_embedded_style_map=False).value
    # Words that are struck out must not read as if they stood.
    body = pages.parse(re.sub("</?s>", "~~", html).encode(), "text/html", "utf-8", "")["text"]
    text = "\n\n".join(filter(None, [*_margins(data, "header"), body, *_margins(data, "footer")]))
    return {"kind": "text", "media_type": DOCX, "text": text} if text.strip() else {"problem": "no_text"}


def _margins(data: bytes, kind: str) -> list[str]:
    """Mammoth leaves out headers and footers, where a letterhead has its number and its bank account."""
    from xml.etree.ElementTree import fromstring
    from zipfile import ZipFile

    with ZipFile(io.BytesIO(data)) as archive:
        parts = [archive.read(name) for name in archive.namelist() if re.fullmatch(rf"word/{kind}\d*\.xml", name)]
    paragraphs = (paragraph for part in parts for paragraph in fromstring(part).iter(f"{WORD}p"))
    lines = (
        "".join(node.text or " " for node in paragraph.iter() if node.tag in (f"{WORD}t", f"{WORD}tab")).strip()
        for paragraph in paragraphs
    )
    return [f"[Page {kind}] {line}" for line in dict.fromkeys(lines) if line]


def _text(data: bytes) -> dict[str, Any]:
    from charset_normalizer import from_bytes

    # Its scores for how natural a text looks go wrong on tables full of symbols such as €, so they are not used.
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or _is_binary(str(match)):
        return {"problem": "unknown_kind"}
    return {"kind": "text", "text": str(match).replace("\0", "")}


def _is_binary(text: str) -> bool:
    """Exports from databases carry the odd control character, and are text all the same."""
    controls = sum(text.count(chr(code)) for code in range(ord("\t")))
    return controls > max(1, len(text) * MAX_CONTROL_SHARE)


if __name__ == "__main__":
    serve(parse)
