"""Fetching the files that people send."""

import re

import structlog

from adapters.whatsapp import failures
from adapters.whatsapp.content import NO_FILE
from adapters.whatsapp.transport import Api, ForeignHost, GraphError
from conversations.port import MAX_UPLOAD_BYTES, Attachment
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater

MEDIA_ID = re.compile(r"[\w-]+", re.ASCII)

log = structlog.get_logger()


async def download(api: Api, attachment: Attachment) -> bytes:
    if attachment.ref == NO_FILE:
        raise Refusal(
            Code.INVALID,
            "I cannot read that kind of WhatsApp message. Send it as text, a photo or a file.",
            "No puedo leer ese tipo de mensaje de WhatsApp. Envíalo como texto, foto o archivo.",
        )
    if not MEDIA_ID.fullmatch(attachment.ref):
        raise _gone(attachment)
    try:
        # The link lasts five minutes, so each attempt asks for its own.
        media = await api.get(attachment.ref, {"phone_number_id": api.phone_id})
        size = str(media.get("file_size"))
        if size.isdecimal() and int(size) > MAX_UPLOAD_BYTES:
            raise _too_large(attachment)
        if not isinstance(link := media.get("url"), str):
            raise _gone(attachment)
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
            raise _gone(attachment) from None
        raise TryLater(failures.wait_s(error)) from None
    if data is None:
        raise _too_large(attachment)
    return data


def _too_large(attachment: Attachment) -> Refusal:
    return Refusal(
        Code.TOO_LARGE,
        "{name} is over the {most} MB that I can fetch from WhatsApp. Send a smaller file, or split it.",
        "{name} supera los {most} MB que puedo descargar de WhatsApp. Envía un archivo menor o divídelo.",
        name=attachment.name,
        most=MAX_UPLOAD_BYTES // 2**20,
    )


def _gone(attachment: Attachment) -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        "WhatsApp no longer has {name}. Please send it again.",
        "WhatsApp ya no tiene {name}. Vuelve a enviarlo.",
        name=attachment.name,
    )
