"""Files, both ways."""

import re
from contextlib import suppress
from http import HTTPStatus
from io import BytesIO
from urllib.parse import urljoin

from adapters.common.http import read_up_to
from adapters.slack import failures, richtext
from adapters.slack.places import Spot
from adapters.slack.transport import Api, Json, Refused, SlackError, Throttled, Unanswered
from adapters.slack.wire import Upload
from conversations.cards import File
from conversations.document import paragraph
from conversations.port import MAX_UPLOAD_BYTES, Attachment
from conversations.unfetched import FileRefusals
from engine.kernel.clock import Clock, backoff_s
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.sending import TryLater, Undeliverable

FILE_HOSTS = re.compile(r"([\w-]+\.)+slack(-gov)?\.com")
TRANSFER_TIMEOUT_S = 180.0
MAX_REDIRECTS = 3
MAX_FILE_NAME_CHARS = 200
MAX_SHARE_CHECKS = 5
FIRST_SHARE_WAIT_S = 0.25

refusals = FileRefusals("Slack")


async def upload(api: Api, clock: Clock, spot: Spot, file: File, mark: str) -> str:
    """Returns the id of its message, which is empty if Slack is slow to post it."""
    if not file.data:
        raise Undeliverable(failures.FILE_EMPTY)
    name = shortened(file.name, MAX_FILE_NAME_CHARS) or "file"
    caption = [block | {"block_id": mark} for block in richtext.blocks((paragraph(name),))]
    file_id = await _store(api, name, file.data)
    params: Json = {"files": [{"id": file_id, "title": name}], "channel_id": spot.channel}
    params |= {"thread_ts": spot.thread} if spot.thread else {}
    try:
        await api.call("files.completeUploadExternal", params | {"blocks": caption})
    except Refused as refusal:
        if refusal.code != "invalid_blocks":
            raise
        await api.call("files.completeUploadExternal", params)
    # Slack posts it a moment later. Waiting for that keeps it ahead of the text that follows.
    with suppress(SlackError):
        for checks in range(1, MAX_SHARE_CHECKS + 1):
            info = await api.call("files.info", {"file": file_id})
            if message_id := _shared_as(info.get("file", {}), spot.channel):
                return message_id
            await clock.sleep(backoff_s(checks, first=FIRST_SHARE_WAIT_S, most=1))
    return ""


async def download(api: Api, attachment: Attachment) -> bytes:
    if (attachment.size or 0) > MAX_UPLOAD_BYTES:
        raise refusals.too_large(attachment)
    try:
        file = Upload.model_validate((await api.call("files.info", {"file": attachment.ref})).get("file"))
        if file.is_external:
            raise _elsewhere(attachment)
        return await _fetch(api, attachment, file)
    except Refused as refusal:
        if refusal.code == "missing_scope":
            raise Refusal.of(Code.FORBIDDEN, failures.reason_for(refusal)) from None
        raise refusals.gone(attachment) from None
    except SlackError as error:
        raise TryLater(error.seconds if isinstance(error, Throttled) else None) from None
    except ValueError:
        raise refusals.gone(attachment) from None


async def _store(api: Api, name: str, data: bytes) -> str:
    """Not the library's `files_upload_v2`, which sends the bytes to any host, and again if a caption is refused."""
    slot = await api.call("files.getUploadURLExternal", {"filename": name, "length": len(data)})
    if not (url := api.trusted(slot["upload_url"], FILE_HOSTS)):
        raise Refused("foreign_upload_url")
    async with api.open("POST", url, TRANSFER_TIMEOUT_S, data=BytesIO(data)) as response:
        if response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise Refused("file_upload_size_restricted")
        if response.status != HTTPStatus.OK:
            raise Unanswered(f"HTTP {response.status}")
    return str(slot["file_id"])


def _shared_as(file: Json, channel: str) -> str | None:
    shares = (share for by_channel in file.get("shares", {}).values() for share in by_channel.get(channel, ()))
    return next((share["ts"] for share in shares), None)


async def _fetch(api: Api, attachment: Attachment, file: Upload) -> bytes:
    """The request carries our token, so each host on the way must be Slack's."""
    location = file.url_private_download or file.url_private
    headers = {"Authorization": f"Bearer {api.client.token}"}
    for _ in range(MAX_REDIRECTS + 1):
        if not (url := api.trusted(location, FILE_HOSTS)):
            raise _elsewhere(attachment) if location else refusals.gone(attachment)
        async with api.open("GET", url, TRANSFER_TIMEOUT_S, headers=headers) as response:
            if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise Unanswered(f"HTTP {response.status}")
            if response.ok and "Location" in response.headers:
                location = urljoin(location, response.headers["Location"])
                continue
            is_sign_in_page = response.content_type == "text/html" and not file.mimetype.startswith("text/")
            if response.status != HTTPStatus.OK or is_sign_in_page:
                break
            if (data := await read_up_to(response, MAX_UPLOAD_BYTES)) is None:
                raise refusals.too_large(attachment)
            return data
    raise refusals.gone(attachment)


def _elsewhere(attachment: Attachment) -> Refusal:
    return Refusal(
        Code.INVALID,
        "{name} is kept outside Slack, where I cannot open it. Download it and send the file itself.",
        "{name} está guardado fuera de Slack y no puedo abrirlo. Descárgalo y envía el propio archivo.",
        name=attachment.name,
    )
