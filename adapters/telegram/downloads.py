"""Fetching the files that people send."""

from telegram.error import BadRequest, RetryAfter, TelegramError

from adapters.telegram.content import NO_FILE
from adapters.telegram.failures import says, wait_s
from adapters.telegram.transport import Api
from conversations.port import MAX_UPLOAD_BYTES, Attachment
from conversations.unfetched import FileRefusals
from engine.kernel.sending import TryLater

refusals = FileRefusals("Telegram")


async def download(api: Api, attachment: Attachment) -> bytes:
    if attachment.ref == NO_FILE:
        raise refusals.not_a_file()
    if (attachment.size or 0) > MAX_UPLOAD_BYTES:
        raise refusals.too_large(attachment)
    try:
        file = await api.call("getFile", {"file_id": attachment.ref})
        if "file_path" not in file:
            raise refusals.gone(attachment)
        data = await api.fetch(file["file_path"], MAX_UPLOAD_BYTES)
    except BadRequest as error:
        if says(error, "too big"):
            raise refusals.too_large(attachment) from None
        raise refusals.gone(attachment) from None
    except TelegramError as error:
        raise TryLater(wait_s(error) if isinstance(error, RetryAfter) else None) from None
    if data is None:
        raise refusals.too_large(attachment)
    return data
