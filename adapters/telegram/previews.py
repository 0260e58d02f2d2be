"""A turn's progress: typing, a draft in a private chat, one edited message in a group."""

import structlog
from telegram.error import BadRequest, InvalidToken, RetryAfter, TelegramError

from adapters.telegram import rendering
from adapters.telegram.failures import wait_s
from adapters.telegram.places import Place
from adapters.telegram.sending import NO_LINK_PREVIEW, edit_text, write
from adapters.telegram.transport import Api
from conversations.cards import Card
from conversations.layout import Run, tail
from engine.kernel.clock import Clock
from engine.kernel.sending import Undeliverable

TYPING_EVERY_S = 4.0
DRAFT_EVERY_S = 1.0
GROUP_EDIT_EVERY_S = 5.0
"""Twelve of a group's twenty messages a minute, however many of its topics are busy."""
MAX_PREVIEWS_A_SECOND = 15
"""Half of what a bot may send in all, so that previews never cost an answer its turn."""
MAX_DRAFT_ID = 2**31 - 1

log = structlog.get_logger()


class Previews:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._not_before: dict[tuple[int, str], float] = {}
        self._second = 0
        self._sent_this_second = 0

    async def show(self, address: str, run_id: int, card: Card | None, shown: str | None) -> str | None:
        try:
            place = Place.at(address)
            if card is None:
                await self._typing(place)
            elif place.private and shown is None:
                await self._draft(place, run_id, card)
            else:
                return await self._message(place, card, shown)
        except RetryAfter as error:
            self._not_before[place.chat, "any"] = self._clock.now() + wait_s(error)
        except (TelegramError, Undeliverable) as error:
            log.debug("telegram.preview_dropped", address=address, error=str(error))
        return shown

    async def _typing(self, place: Place) -> None:
        if self._take_turn(place, "typing", TYPING_EVERY_S):
            await self._api.call("sendChatAction", {**place.params, "action": "typing"})

    async def _draft(self, place: Place, run_id: int, card: Card) -> None:
        if not self._take_turn(place, "text", DRAFT_EVERY_S):
            return
        params = {**place.params, "draft_id": run_id % MAX_DRAFT_ID or MAX_DRAFT_ID, "can_stop": True}
        try:
            await write(self._api, "sendMessageDraft", params, _ending(card))
        except (BadRequest, InvalidToken):  # A self-hosted API server without drafts answers 404.
            await self._typing(place)

    async def _message(self, place: Place, card: Card, shown: str | None) -> str | None:
        if not self._take_turn(place, "text", GROUP_EDIT_EVERY_S):
            return shown
        if shown:
            await edit_text(self._api, place, shown, card, _ending(card))
            return shown
        markup = rendering.reply_markup(card, can_force_reply=False)
        params = {**place.params, **NO_LINK_PREVIEW, "reply_markup": markup}
        sent = await write(self._api, "sendMessage", params, _ending(card))
        return str(sent["message_id"])

    def _take_turn(self, place: Place, kind: str, every_s: float) -> bool:
        now = self._clock.now()
        if int(now) != self._second:
            self._second, self._sent_this_second = int(now), 0
            self._not_before = {key: due for key, due in self._not_before.items() if due > now}
        waiting = any(self._not_before.get((place.chat, each), 0) > now for each in (kind, "any"))
        if waiting or self._sent_this_second >= MAX_PREVIEWS_A_SECOND:
            return False
        self._sent_this_second += 1
        self._not_before[place.chat, kind] = now + every_s
        return True


def _ending(card: Card) -> Run:
    return tail(rendering.run_of(card), rendering.fits)
