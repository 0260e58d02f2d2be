"""Handing files to Meta, in a form that it takes."""

from pathlib import PurePosixPath

from adapters.whatsapp import failures
from adapters.whatsapp.lengths import cut
from adapters.whatsapp.transport import Api, GraphError, Json
from conversations.cards import File
from engine.kernel.sending import Undeliverable

MAX_DOCUMENT_BYTES = 100 * 10**6
MAX_RECORDING_BYTES = 16 * 10**6
MAX_IMAGE_BYTES = 5 * 10**6
MAX_NAME_UNITS = 200
MAX_SUFFIX_CHARS = 12

ANY_FILE = "text/plain"
"""Meta takes only the types below. Any other file is declared as this, and keeps its name and its bytes."""
OFFICE = "application/vnd.openxmlformats-officedocument"
DOCUMENTS = (
    "application/pdf",
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
    f"{OFFICE}.wordprocessingml.document",
    f"{OFFICE}.spreadsheetml.sheet",
    f"{OFFICE}.presentationml.presentation",
)
RECORDINGS = ("audio/aac", "audio/amr", "audio/mp4", "audio/mpeg", "audio/ogg", "video/mp4", "video/3gpp")
MAX_BYTES_BY_TYPE = (
    dict.fromkeys(DOCUMENTS, MAX_DOCUMENT_BYTES)
    | dict.fromkeys(RECORDINGS, MAX_RECORDING_BYTES)
    | dict.fromkeys(("image/jpeg", "image/png"), MAX_IMAGE_BYTES)
)
PNG_DEPTH_AND_COLOUR = slice(24, 26)
RGB_OR_RGBA_IN_8_BITS = (b"\x08\x02", b"\x08\x06")


async def message(api: Api, file: File) -> Json:
    """Upload the file, and return the `type` and content of the message that carries it."""
    if not file.data:
        raise Undeliverable(failures.FILE_EMPTY)
    if len(file.data) > MAX_DOCUMENT_BYTES:
        raise Undeliverable(failures.FILE_TOO_BIG)
    name, media_type = _name(file), file.media_type.partition(";")[0].strip().lower()
    if len(file.data) <= MAX_BYTES_BY_TYPE.get(media_type, 0):
        try:
            media_id = await api.upload(name, media_type, file.data)
        except GraphError as error:
            if failures.is_passing(error):
                raise
        else:
            if _shows_as_a_photo(media_type, file.data):
                return {"type": "image", "image": {"id": media_id}}
            return _document(media_id, name)
    return _document(await api.upload(name, ANY_FILE, file.data), name)


def _document(media_id: str, name: str) -> Json:
    return {"type": "document", "document": {"id": media_id, "filename": name}}


def _shows_as_a_photo(media_type: str, data: bytes) -> bool:
    """Meta accepts any other image too, and fails it later, when it is too late to send it another way."""
    if media_type == "image/png":
        return data.startswith(b"\x89PNG") and data[PNG_DEPTH_AND_COLOUR] in RGB_OR_RGBA_IN_8_BITS
    return media_type == "image/jpeg" and data.startswith(b"\xff\xd8\xff")


def _name(file: File) -> str:
    """Shortened in front of its suffix, which is how a phone knows what opens it."""
    name = "".join(character if character.isprintable() else " " for character in file.name)
    suffix = PurePosixPath(name).suffix
    suffix = suffix if len(suffix) <= MAX_SUFFIX_CHARS else ""
    return cut(name.removesuffix(suffix), MAX_NAME_UNITS) + suffix
