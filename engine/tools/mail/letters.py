"""A mail to be sent, and its bytes. Nothing that a person or a model wrote can become a header or markup."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import uuid4

from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.tools.mail.addresses import Party
from storage import files
from storage.files import Content
from storage.tables import StoredFile

MAX_ATTACHED_BYTES = 15 * 2**20
"""Encoded for mail it grows by a third, to just over 20 MB. Common servers take 25."""
MAX_REFERENCES = 20
OUR_ID_PREFIX = "<relevo."

_SAFE_LINK = re.compile(r"https?://|mailto:|tel:", re.IGNORECASE)
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,900}>")
_MEDIA_TYPE = re.compile(r"(?!multipart/|message/)[\w.+-]+/[\w.+-]+", re.ASCII)


@dataclass(frozen=True)
class Letter:
    sender: Party
    to: Sequence[str]
    subject: str
    body: str
    """Markdown."""
    token: str
    """What makes its Message-ID unique."""
    written_at: float
    cc: Sequence[str] = ()
    attachments: Sequence[Content] = ()
    thread: str = ""
    """The Message-IDs of the mails that it answers, oldest first."""
    automatic: bool = False
    """Asks holiday responders not to answer."""

    @property
    def message_id(self) -> str:
        return f"{OUR_ID_PREFIX}{self.token}@{self.sender.address.partition('@')[2]}>"

    def as_bytes(self) -> bytes:
        """Takes a while with large attachments: call it in a thread."""
        from email import policy
        from email.message import EmailMessage

        message = EmailMessage(policy.SMTP.clone(cte_type="7bit", refold_source="none"))
        for name, value in self._headers().items():
            if value:
                # Plain assignment would decode any `=?…?=` in the value, line breaks included.
                message.set_raw(name, value)
        message.set_content(self.body)
        message.add_alternative(html_of(self.body), subtype="html")
        for file in self.attachments:
            media_type = file.media_type if _MEDIA_TYPE.fullmatch(file.media_type) else "application/octet-stream"
            main, _, sub = media_type.partition("/")
            name = "".join(c if c.isprintable() else "_" for c in file.name.replace("=?", "_"))
            message.add_attachment(file.data, maintype=main, subtype=sub, filename=name)
        return message.as_bytes()

    def _headers(self) -> dict[str, str]:
        from email.header import Header
        from email.utils import format_datetime, formataddr

        subject = " ".join(self.subject.split())
        is_plain = subject.isascii() and subject.isprintable() and "=?" not in subject
        answered = _MESSAGE_ID.findall(self.thread)[-MAX_REFERENCES:]
        return {
            "From": formataddr(self.sender),
            "To": ",\n ".join(self.to),
            "Cc": ",\n ".join(self.cc),
            "Subject": Header(subject, "us-ascii" if is_plain else "utf-8", header_name="Subject").encode(),
            "Date": format_datetime(datetime.fromtimestamp(self.written_at, UTC)),
            "Message-ID": self.message_id,
            "In-Reply-To": "".join(answered[-1:]),
            "References": "\n ".join(answered),
            "Auto-Submitted": "auto-generated" if self.automatic else "",
        }


def new_token() -> str:
    return uuid4().hex


def html_of(markdown: str) -> str:
    """HTML in it stays text, and an image becomes a link, so that opening the mail loads nothing."""
    from markdown_it import MarkdownIt

    class Renderer(MarkdownIt):
        def validateLink(self, url: str) -> bool:  # noqa: N802
            return bool(_SAFE_LINK.match(url))

    renderer = Renderer("commonmark", {"html": False, "breaks": True})
    body = renderer.enable(["table", "strikethrough"]).disable("image").render(markdown)
    return f"<!doctype html>\n<html><body>\n{body}</body></html>\n"


def attachments_of(tx: Tx, file_ids: Sequence[int]) -> list[Content]:
    stored = [file for file_id in file_ids if (file := tx.find(StoredFile, id=file_id))]
    if len(stored) < len(file_ids):
        raise Refusal(
            Code.NOT_FOUND,
            "An attachment is no longer stored, so the mail was not sent. Ask for it again.",
            "Uno de los adjuntos ya no está guardado, así que el correo no se envió. Vuelve a pedirlo.",
        )
    require_room(sum(file.size for file in stored))
    return [Content(file.name, file.media_type, files.load(tx, file.id)) for file in stored]


def require_room(attached_bytes: int) -> None:
    if attached_bytes > MAX_ATTACHED_BYTES:
        raise Refusal(
            Code.TOO_LARGE,
            "A mail's attachments can add up to {most} MB. Send fewer or smaller files.",
            "Los adjuntos de un correo pueden sumar {most} MB. Envía menos archivos o más pequeños.",
            most=MAX_ATTACHED_BYTES // 2**20,
        )
