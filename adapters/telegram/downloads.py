"""Fetching the files that people send."""

from telegram.error import BadRequest, RetryAfter, TelegramError

from adapters.telegram.content import NO_FILE
from adapters.telegram.failures import says, wait_s
from adapters.telegram.transport import Api
from conversations.port import MAX_UPLOAD_BYTES, Attachment
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater


async def download(api: Api, attachment: Attachment) -> bytes:
    if attachment.ref == NO_FILE:
        raise Refusal(
            Code.INVALID,
            "I cannot read that kind of Telegram message. Send it as text, a photo or a file.",
            "No puedo leer ese tipo de mensaje de Telegram. Envíalo como texto, foto o archivo.",
        )
    if (attachment.size or 0) > MAX_UPLOAD_BYTES:
        raise _too_large(attachment)
    try:
        file = await api.call("getFile", {"file_id": attachment.ref})
        if "file_path" not in file:
            raise _gone(attachment)
        data = await api.fetch(file["file_path"], MAX_UPLOAD_BYTES)
    except BadRequest as error:
        if says(error, "too big"):
            raise _too_large(attachment) from None
        raise _gone(attachment) from None
    except TelegramError as error:
        raise TryLater(wait_s(error) if isinstance(error, RetryAfter) else None) from None
    if data is None:
        raise _too_large(attachment)
    return data


def _too_large(attachment: Attachment) -> Refusal:
    return Refusal(
        Code.TOO_LARGE,
        "{name} is over the {most} MB that I can fetch from Telegram. Send a smaller file, or split it.",
        "{name} supera los {most} MB que puedo descargar de Telegram. Envía un archivo menor o divídelo.",
        name=attachment.name,
        most=MAX_UPLOAD_BYTES // 2**20,
    )


def _gone(attachment: Attachment) -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        "Telegram no longer has {name}. Please send it again.",
        "Telegram ya no tiene {name}. Vuelve a enviarlo.",
        name=attachment.name,
    )
