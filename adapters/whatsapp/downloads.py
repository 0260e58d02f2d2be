"""Fetching the files that people send."""

import re

import structlog

from adapters.whatsapp import failures
from adapters.whatsapp.content import NO_FILE
from adapters.whatsapp.transport import Api, ForeignHost, GraphError
from conversations.port import MAX_UPLOAD_BYTES, Attachment
from conversations.unfetched import FileRefusals
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater

MEDIA_ID = re.compile(r"[\w-]+", re.ASCII)

log = structlog.get_logger()

refusals = FileRefusals("WhatsApp")


async def download(api: Api, attachment: Attachment) -> bytes:
    if attachment.ref == NO_FILE:
        raise refusals.not_a_file()
    if not MEDIA_ID.fullmatch(attachment.ref):
        raise refusals.gone(attachment)
    try:
        # The link lasts five minutes, so each attempt asks for its own.
        media = await api.get(attachment.ref, {"phone_number_id": api.phone_id})
        size = str(media.get("file_size"))
        if size.isdecimal() and int(size) > MAX_UPLOAD_BYTES:
            raise refusals.too_large(attachment)
        if not isinstance(link := media.get("url"), str):
            raise refusals.gone(attachment)
        data = await api.fetch(link, MAX_UPLOAD_BYTES)
    except ForeignHost:
        log.warning("whatsapp.media_host_refused")
        raise Refusal(
            Code.FORBIDDEN,
            "I did not fetch {name}, because its link leads away from Meta. Ask an admin to check WHATSAPP_API_ROOT.",
            "No he descargado {name} porque su enlace no es de Meta. Pide a un administrador que revise "
            "WHATSAPP_API_ROOT.",
            name=attachment.name,
        ) from None
    except GraphError as error:
        # Here the object that Meta cannot find is the file, and not our number.
        if error.code == failures.INVALID_PARAMETER or not failures.is_passing(error):
            raise refusals.gone(attachment) from None
        raise TryLater(failures.wait_s(error)) from None
    if data is None:
        raise refusals.too_large(attachment)
    return data
