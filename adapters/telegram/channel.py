"""Telegram behind the channel port."""

import asyncio
import re
import secrets
from collections.abc import Sequence
from functools import partial
from http import HTTPStatus

import structlog
from telegram.error import InvalidToken, TelegramError

from adapters.common.http import decoded
from adapters.telegram import downloads, rendering
from adapters.telegram.failures import fault_for
from adapters.telegram.listening import Listening
from adapters.telegram.previews import Previews
from adapters.telegram.receiving import Receiving
from adapters.telegram.sending import Sending
from adapters.telegram.transport import Api
from adapters.telegram.wire import Peer
from conversations.cards import Card
from conversations.port import Attachment, Channel, Door, HookRequest, HookResponse, Moved, Outgoing
from engine.kernel.clock import Clock
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal

SECRET_HEADER = "x-telegram-bot-api-secret-token"
START_PARAMETER = re.compile(r"[A-Za-z0-9_-]{1,64}")

log = structlog.get_logger()


class TelegramChannel(Channel):
    name = "telegram"
    preview_after_s = 1.0
    preview_every_s = 0.5

    def __init__(
        self,
        token: str,
        *,
        api_root: str,
        clock: Clock,
        webhook_url: str | None = None,
        webhook_secret: str | None = None,
    ) -> None:
        """Polls, unless it is given a `webhook_url`."""
        self._api = Api(token, api_root)
        self._clock = clock
        self._webhook_url = webhook_url
        self.listens_alone = webhook_url is None
        # With no secret, anyone could post as an owner.
        self._webhook_secret = webhook_secret or secrets.token_urlsafe()
        self._listening = Listening(self._api, clock)
        self._sending = Sending(self._api, self._tell_moved)
        self._previews = Previews(self._api, clock)
        self._username: str | None = None
        self._door: Door | None = None
        self._receiving: Receiving | None = None

    @property
    def fault(self) -> Phrase | None:
        """Kept in two places, so that a send that works does not hide that nothing is being received."""
        return self._listening.fault or self._api.outage

    async def listen(self, door: Door) -> None:
        self._door = door
        me = await self._listening.insist(self._identify)
        receiving = self._receiving = Receiving(self._api, self._clock, door, me)
        try:
            receiving.publish_menu()
            if self._webhook_url:
                register = partial(self._listening.set_webhook, self._webhook_url, self._webhook_secret)
                await self._listening.insist(register)
                await asyncio.Event().wait()
            else:
                await self._listening.poll(receiving)
        finally:
            self._door = self._receiving = None
            await receiving.stop()

    async def webhook(self, request: HookRequest) -> HookResponse:
        return HookResponse(await self._take(request.headers.get(SECRET_HEADER, ""), request.body))

    async def _take(self, secret: str, body: bytes) -> int:
        """The HTTP status to answer with. Telegram sends the update again until that is 200."""
        if not secrets.compare_digest(secret.encode(errors="replace"), self._webhook_secret.encode()):
            return HTTPStatus.FORBIDDEN
        if self._receiving is None:
            return HTTPStatus.SERVICE_UNAVAILABLE
        try:
            update = decoded(body)
        except ValueError:
            return HTTPStatus.BAD_REQUEST
        try:
            await self._receiving.take([update])
        except Exception:
            log.exception("telegram.update_not_stored")
            return HTTPStatus.SERVICE_UNAVAILABLE
        return HTTPStatus.OK

    async def close(self) -> None:
        await self._api.close()

    async def check(self) -> str:
        try:
            me = await self._identify()
        except TelegramError as error:
            code = Code.UNAUTHENTICATED if isinstance(error, InvalidToken) else Code.UNAVAILABLE
            raise Refusal.of(code, fault_for(error)) from None
        return f"@{me.username}"

    def split(self, card: Card) -> Sequence[Card]:
        return rendering.split(card)

    async def send(self, outgoing: Outgoing) -> str:
        return await self._sending.send(outgoing)

    async def replace(self, address: str, message_id: str, card: Card) -> None:
        await self._sending.replace(address, message_id, card)

    async def preview(self, address: str, run_id: int, card: Card | None, shown: str | None) -> str | None:
        return await self._previews.show(address, run_id, card, shown)

    async def download(self, attachment: Attachment) -> bytes:
        return await downloads.download(self._api, attachment)

    def invitation(self, code: str) -> str | None:
        """Opening it sends `/start CODE`."""
        if self._username and START_PARAMETER.fullmatch(code):
            return f"https://t.me/{self._username}?start={code}"
        return None

    async def _identify(self) -> Peer:
        me = Peer.model_validate(await self._api.call("getMe", {}))
        self._username = me.username
        return me

    async def _tell_moved(self, move: Moved) -> None:
        """Missing this does no harm: the next send to the old address is told again."""
        if self._door is None:
            return
        try:
            await self._door.receive([move])
        except Exception:
            log.exception("telegram.move_not_stored", old=move.old, new=move.new)
