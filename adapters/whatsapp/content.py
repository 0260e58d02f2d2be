"""What a WhatsApp message holds, as text and attachments."""

import mimetypes
import zlib
from typing import Any

from adapters.whatsapp.markup import WORD_JOINER
from adapters.whatsapp.wire import Media, Post
from conversations.port import Attachment

NO_FILE = ""
"""The `ref` of something that Meta does not hand to businesses, such as a poll or a view-once photo."""
USUAL_TYPES = {
    "image": "image/jpeg",
    "audio": "audio/ogg",
    "video": "video/mp4",
    "sticker": "image/webp",
    "document": "application/octet-stream",
}
SUFFIXES = {"audio/ogg": ".ogg", "audio/mp4": ".m4a", "audio/amr": ".amr", "image/webp": ".webp"}
"""Where Python's own table has nothing, or something that other programs do not know."""


def content_of(post: Post) -> tuple[str, tuple[Attachment, ...]]:
    """Places and contacts are marked with a symbol and not a word, because they stand in the sender's language."""
    match post.type, post.content:
        case "text", {"body": str(body)}:
            return _typed(body), ()
        case kind, content if kind in USUAL_TYPES:
            media = Media.model_validate(content)
            return _typed(media.caption or ""), (_attachment(post, media),)
        case "location", {"latitude": latitude, "longitude": longitude, **rest}:
            place = ", ".join(str(rest[detail]) for detail in ("name", "address") if rest.get(detail))
            return f"📍 {place} ({latitude}, {longitude})" if place else f"📍 {latitude}, {longitude}", ()
        case "contacts", list(contacts):
            return "\n".join(map(_contact, contacts)), ()
        case "text" | "location" | "contacts", _:
            raise ValueError("No content")
    return "", (Attachment(NO_FILE, post.type, "application/x-whatsapp-unsupported"),)


def _typed(text: str) -> str:
    # Someone who copies from our message also copies what kept it from turning into markup.
    return text.replace(WORD_JOINER, "").strip()


def _attachment(post: Post, media: Media) -> Attachment:
    media_type = (media.mime_type or USUAL_TYPES[post.type]).partition(";")[0].strip()
    if media.filename:
        return Attachment(media.id, media.filename, media_type)
    suffix = SUFFIXES.get(media_type) or mimetypes.guess_extension(media_type) or ".bin"
    # The number keeps apart the photos that are sent together.
    name = f"{'voice' if media.voice else post.type}-{zlib.crc32(post.id.encode()):08x}{suffix}"
    return Attachment(media.id, name, media_type)


def _contact(card: dict[str, Any]) -> str:
    details = [
        (card.get("name") or {}).get("formatted_name"),
        *(phone.get("phone") for phone in card.get("phones") or ()),
        *(email.get("email") for email in card.get("emails") or ()),
    ]
    return " ".join(["👤", *filter(None, details)])
