"""A mail's bytes as its bodies and attachments. Runs in a child process: a stranger wrote them."""

import base64
import hashlib
import mimetypes
import re
from typing import Any

from engine.tools.files.parser_child import serve

MAX_ATTACHMENTS = 50
MAX_BODY_CHARS = 2_000_000


def parse(source: bytes) -> dict[str, Any]:
    from imap_tools import MailMessage

    message = MailMessage.from_bytes(source)
    # A body that has a Content-ID is listed as an attachment too.
    parts = [part for part in message.attachments if part.filename or not part.content_type.startswith("text/")]
    parts.sort(key=lambda part: part.content_disposition != "attachment")  # Documents before a signature's logos.
    attachments = [
        {
            "name": part.filename or f"attachment{mimetypes.guess_extension(part.content_type) or ''}",
            "media_type": part.content_type,
            "data": base64.b64encode(part.payload).decode(),
        }
        for part in parts[:MAX_ATTACHMENTS]
        if part.payload
    ]
    return {"text": message.text[:MAX_BODY_CHARS], "html": message.html[:MAX_BODY_CHARS], "attachments": attachments}


def digest_of(source: bytes, *headers: str) -> str:
    """Of the body and these headers only, since servers add their own when a mail is copied or moved."""
    body = re.split(rb"\r?\n\r?\n", source, maxsplit=1)[-1]
    return hashlib.sha256(ascii(headers).encode() + body).hexdigest()


if __name__ == "__main__":
    serve(parse)
