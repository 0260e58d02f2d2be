"""Slack behind the channel port."""

import asyncio
from collections.abc import Sequence
from functools import cached_property, partial
from http import HTTPStatus
from typing import TYPE_CHECKING

from adapters.slack import credentials, failures, files, splitting
from adapters.slack.backlog import Backlog
from adapters.slack.directory import Directory
from adapters.slack.history import History
from adapters.slack.listening import Listening
from adapters.slack.places import ADDRESS, Place
from adapters.slack.previews import Previews
from adapters.slack.receiving import Receiving
from adapters.slack.sending import Sending
from adapters.slack.transport import Api
from conversations.cards import Card
from conversations.port import Attachment, Channel, Door, HookRequest, HookResponse, Outgoing, Quoted, Traits
from engine.kernel.clock import Clock
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal

if TYPE_CHECKING:
    from adapters.slack.dispatch import Dispatch


class SlackChannel(Channel):
    name = "slack"
    traits = Traits(max_buttons=splitting.MAX_BUTTONS, passing_threads=True, slash="/relevo ")
    preview_after_s = 1.5
    preview_every_s = 1.0

    def __init__(
        self,
        bot_token: str,
        *,
        api_url: str,
        clock: Clock,
        app_token: str | None = None,
        signing_secret: str | None = None,
    ) -> None:
        """Uses Socket Mode if it has an `app_token`, and else takes signed requests at its webhook."""
        self._api = api = Api(bot_token, api_url, clock)
        self._clock = clock
        self._app_token = app_token
        self.listens_alone = bool(app_token)
        self._signing_secret = None if app_token else (signing_secret or "").strip()
        self._directory = Directory(api, clock)
        self._history = History(api, clock, self._directory)
        self._sending = Sending(api, clock, self._directory, self._history)
        self._previews = Previews(api, clock, self._directory, self._history, self._sending)
        self._listening = Listening(api, clock)
        self._receiving: Receiving | None = None

    @property
    def fault(self) -> Phrase | None:
        """Kept in several places, so that a send that works does not hide that nothing is being received."""
        if not (self._app_token or self._signing_secret):
            return failures.NO_WAY_IN
        return self._listening.fault or (self._receiving.fault if self._receiving else None) or self._api.outage

    @cached_property
    def _dispatch(self) -> "Dispatch":
        from adapters.slack.dispatch import Dispatch  # Bolt is slow to load, and only receiving needs it.

        return Dispatch(self._api, self._clock, self._signing_secret)

    async def listen(self, door: Door) -> None:
        dispatch = self._dispatch
        me = await self._listening.insist(partial(credentials.identify, self._api))
        gap = self._listening.gap
        receiving = Receiving(self._api, self._clock, door, me, self._directory, self._sending, self._previews, gap)
        self._receiving = dispatch.receiving = receiving
        backlog = asyncio.create_task(Backlog(self._clock, door, self._history, receiving, me.user).watch(gap))
        try:
            if self._app_token:
                await self._listening.keep_socket(self._app_token, dispatch.from_socket)
            gap.set()
            await asyncio.Event().wait()
        finally:
            self._receiving = dispatch.receiving = None
            backlog.cancel()
            await asyncio.wait([backlog])
            await receiving.stop()

    async def webhook(self, request: HookRequest) -> HookResponse:
        if not self._signing_secret:
            return HookResponse(HTTPStatus.NOT_FOUND)
        return await self._dispatch.from_http(request)

    def take_over(self) -> None:
        self._history.began_at = self._clock.now()

    async def close(self) -> None:
        await self._directory.close()
        await self._api.close()

    async def check(self) -> str:
        """Only a request from Slack can show whether the signing secret is right."""
        who = await credentials.check(self._api, self._app_token)
        if not (self._app_token or self._signing_secret):
            raise Refusal.of(Code.INVALID, failures.NO_WAY_IN)
        return who

    def split(self, card: Card) -> Sequence[Card]:
        return splitting.split(card)

    async def send(self, outgoing: Outgoing) -> str:
        return await self._sending.send(outgoing)

    async def thread(self, address: str) -> Sequence[Quoted]:
        return await self._history.thread(Place.at(address)) if ADDRESS.fullmatch(address) else ()

    async def replace(self, address: str, message_id: str, card: Card) -> None:
        await self._sending.replace(address, message_id, card, streaming=self._previews.finish(address, message_id))

    async def preview(self, address: str, run_id: int, card: Card | None, shown: str | None) -> str | None:
        return await self._previews.show(address, run_id, card, shown)

    async def download(self, attachment: Attachment) -> bytes:
        return await files.download(self._api, attachment)
