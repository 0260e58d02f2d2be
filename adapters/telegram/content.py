"""What a Telegram message holds, as text and attachments."""

from adapters.telegram.rendering import WORD_JOINER
from adapters.telegram.wire import Media, Post
from conversations.port import Attachment

NO_FILE = ""
"""The `ref` of something that Telegram gives bots no file for."""
KINDS_WITHOUT_A_FILE = ("story", "game", "checklist", "paid_media", "live_photo", "rich_message")


def words_of(post: Post) -> str:
    # Someone who copies `@name` out of our message also copies what kept it from pinging.
    return (_written(post) or _described(post)).replace(f"@{WORD_JOINER}", "@")


def attachments_of(post: Post) -> tuple[Attachment, ...]:
    photo = max(post.photo, key=lambda size: size.width * size.height, default=None)
    kinds = (
        (photo, "photo", "jpg", "image/jpeg"),
        (post.animation, "animation", "mp4", "video/mp4"),
        (post.document, "file", "bin", "application/octet-stream"),
        (post.voice, "voice", "ogg", "audio/ogg"),
        (post.audio, "audio", "mp3", "audio/mpeg"),
        (post.video or post.video_note, "video", "mp4", "video/mp4"),
        (post.sticker, "sticker", *_sticker_format(post.sticker)),
    )
    for media, kind, suffix, media_type in kinds:
        if media:
            # The number keeps the photos of an album apart.
            name = media.file_name or f"{kind}-{post.message_id}.{suffix}"
            return (Attachment(media.file_id, name, media.mime_type or media_type, media.file_size),)
    unreadable = (kind for kind in KINDS_WITHOUT_A_FILE if kind in post.rest)
    return tuple(Attachment(NO_FILE, kind, f"application/x-telegram-{kind}") for kind in unreadable)


def _sticker_format(sticker: Media | None) -> tuple[str, str]:
    if sticker and sticker.is_animated:
        return "tgs", "application/x-tgsticker"
    return ("webm", "video/webm") if sticker and sticker.is_video else ("webp", "image/webp")


def _written(post: Post) -> str:
    """The text or caption, with the address of each link that its words hide."""
    text = post.text or post.caption
    links = [entity for entity in post.entities or post.caption_entities if entity.url]
    if not links:
        return text
    units = bytearray(text.encode("utf-16-le"))
    for link in sorted(links, key=lambda link: link.offset + link.length, reverse=True):
        end = 2 * (link.offset + link.length)
        units[end:end] = f" ({link.url})".encode("utf-16-le")
    return units.decode("utf-16-le", errors="replace")


def _described(post: Post) -> str:
    """Marked with a symbol and not a word, because it stands in the sender's own language."""
    match post.rest:
        case {"venue": {"title": title, "address": address, "location": spot}}:
            return f"📍 {title}, {address} ({spot['latitude']}, {spot['longitude']})"
        case {"location": {"latitude": latitude, "longitude": longitude}}:
            return f"📍 {latitude}, {longitude}"
        case {"contact": dict(contact)}:
            details = (contact.get(detail) for detail in ("first_name", "last_name", "phone_number"))
            return " ".join(["👤", *filter(None, details)])
        case {"poll": {"question": question, "options": options}}:
            return "\n".join([f"📊 {question}", *(f"• {option['text']}" for option in options)])
        case {"dice": {"emoji": emoji, "value": value}}:
            return f"{emoji} {value}"
    return post.sticker.emoji if post.sticker else ""
