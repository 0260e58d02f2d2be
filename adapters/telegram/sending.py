"""Posting and editing messages. Nothing is paced or retried here: the outbox does that."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from telegram import InputFile
from telegram.error import BadRequest, ChatMigrated, Forbidden, RetryAfter, TelegramError

from adapters.telegram import failures, rendering
from adapters.telegram.places import Place, moved
from adapters.telegram.transport import TRANSFER_TIMEOUT_S, Api, Params
from conversations.cards import Card, File
from conversations.layout import Run
from conversations.port import Moved, Outgoing
from engine.kernel.phrases import shortened
from engine.kernel.sending import TryLater, Undeliverable

MAX_FILE_BYTES = 50 * 2**20
MAX_PHOTO_BYTES = 10 * 2**20
MAX_FILE_NAME_CHARS = 200
PHOTO_TYPES = ("image/jpeg", "image/png")
NO_LINK_PREVIEW = {"link_preview_options": {"is_disabled": True}}


class Sending:
    def __init__(self, api: Api, on_moved: Callable[[Moved], Awaitable[None]]) -> None:
        self._api = api
        self._on_moved = on_moved

    async def send(self, outgoing: Outgoing) -> str:
        place = Place.at(outgoing.address)
        with self._for_the_outbox():
            try:
                return await self._post(place, outgoing.card, outgoing.reply_to)
            except ChatMigrated as migration:
                await self._on_moved(moved(place.chat, migration.new_chat_id))
                return await self._post(Place(migration.new_chat_id), outgoing.card, reply_to=None)

    async def replace(self, address: str, message_id: str, card: Card) -> None:
        place = Place.at(address)
        with self._for_the_outbox():
            try:
                await edit_text(self._api, place, message_id, card, rendering.run_of(card))
            except ChatMigrated as migration:
                # A supergroup numbers its messages afresh: this id would be some other message there.
                await self._on_moved(moved(place.chat, migration.new_chat_id))
                raise Undeliverable(failures.MESSAGE_GONE) from None

    async def _post(self, place: Place, card: Card, reply_to: str | None) -> str:
        params: Params = {
            **place.params,
            "reply_markup": rendering.reply_markup(card, can_force_reply=place.private),
        }
        if reply_to and reply_to.isdecimal():
            params["reply_parameters"] = {"message_id": int(reply_to), "allow_sending_without_reply": True}
        if card.files:
            (file,) = card.files
            sent = await self._upload(file, params)
        else:
            sent = await write(self._api, "sendMessage", params | NO_LINK_PREVIEW, rendering.run_of(card))
        return str(sent["message_id"])

    async def _upload(self, file: File, params: Params) -> Any:
        if len(file.data) > MAX_FILE_BYTES:
            raise Undeliverable(failures.FILE_TOO_BIG)
        upload = InputFile(file.data, shortened(file.name, MAX_FILE_NAME_CHARS))
        if file.media_type in PHOTO_TYPES and len(file.data) <= MAX_PHOTO_BYTES:
            try:
                return await self._api.call("sendPhoto", {**params, "photo": upload}, timeout_s=TRANSFER_TIMEOUT_S)
            except BadRequest:
                pass  # A very tall screenshot is refused as a photo, but goes as a document.
        return await self._api.call("sendDocument", {**params, "document": upload}, timeout_s=TRANSFER_TIMEOUT_S)

    @contextmanager
    def _for_the_outbox(self) -> Iterator[None]:
        try:
            yield
        except RetryAfter as error:
            raise TryLater(failures.wait_s(error)) from None
        except (BadRequest, Forbidden) as error:
            raise Undeliverable(failures.reason_for(error)) from None
        except TelegramError as error:
            self._api.outage = failures.fault_for(error)
            raise TryLater from None


async def write(api: Api, method: str, params: Params, run: Run) -> Any:
    """Call a method that takes text. If Telegram objects to the styles, the plain text goes."""
    styled = rendering.styled(run)
    try:
        return await api.call(method, params | styled)
    except BadRequest as error:
        if not styled.get("entities") or failures.known_reason(error) or _is_unchanged(error):
            raise
    return await api.call(method, params | rendering.unstyled(run))


async def edit_text(api: Api, place: Place, message_id: str, card: Card, run: Run) -> None:
    params = {
        "chat_id": place.chat,
        "message_id": int(message_id),
        "reply_markup": rendering.reply_markup(card, can_force_reply=False),
        **NO_LINK_PREVIEW,
    }
    try:
        await write(api, "editMessageText", params, run)
    except BadRequest as error:
        if not _is_unchanged(error):
            raise


def _is_unchanged(error: BadRequest) -> bool:
    return failures.says(error, "not modified")
