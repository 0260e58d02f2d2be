"""Handing updates to the door, however they arrived, and the calls that go with it."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import structlog
from telegram.error import BadRequest, RetryAfter, TelegramError

from adapters.common.errands import Errands
from adapters.telegram import rendering
from adapters.telegram.failures import wait_s
from adapters.telegram.inbound import Reader
from adapters.telegram.transport import Api
from adapters.telegram.wire import Peer, Update
from conversations.port import Door, Inbound
from engine.kernel.clock import Clock, backoff_s
from engine.kernel.phrases import LANGUAGES, Language, Locale

DEFAULT_MENU_LANGUAGE: Language = "en"

log = structlog.get_logger()


class Receiving:
    def __init__(self, api: Api, clock: Clock, door: Door, me: Peer) -> None:
        self._api = api
        self._clock = clock
        self._door = door
        self._reader = Reader(me)
        self._errands = Errands(clock)

    async def take(self, updates: Sequence[Any]) -> None:
        """When this returns, Telegram may be told that they arrived."""
        read = [(_callback_id(update), self._event(update)) for update in updates]
        events = [event for _, event in read if event]
        replies = await self._door.receive(events) if events else []
        reply_to = {event.key: reply for event, reply in zip(events, replies, strict=False)}
        for callback_id, event in read:
            if callback_id:
                self._errands.start(self._answer(callback_id, reply_to.get(event.key) if event else None))

    def publish_menu(self) -> None:
        for language in LANGUAGES:
            self._errands.start(self._set_commands(language))

    async def stop(self) -> None:
        await self._errands.stop()

    def _event(self, update: Any) -> Inbound | None:
        try:
            return self._reader.event(Update.model_validate(update), self._clock.now())
        except Exception as error:
            # It would fail in the same way on every redelivery, and hold up all that came after it.
            log.warning("telegram.update_unreadable", error=type(error).__name__)
            return None

    async def _answer(self, callback_id: str, reply: str | None) -> None:
        """The button spins until it is answered."""
        alert = {"text": rendering.alert(reply), "show_alert": True} if reply else {}
        try:
            await self._api.call("answerCallbackQuery", {"callback_query_id": callback_id, **alert})
        except TelegramError as error:
            log.info("telegram.press_unanswered", error=error.message)

    async def _set_commands(self, language: Language) -> None:
        params = {
            "commands": rendering.commands(self._door.menu, Locale(language)),
            "language_code": None if language == DEFAULT_MENU_LANGUAGE else language,
        }
        for failures in count(1):
            try:
                await self._api.call("setMyCommands", params)
                return
            except BadRequest as error:
                log.warning("telegram.menu_refused", language=language, error=error.message)
                return
            except RetryAfter as error:
                await self._clock.sleep(wait_s(error))
            except TelegramError:
                await self._clock.sleep(backoff_s(failures))


def _callback_id(update: Any) -> str | None:
    """Read apart from the event, because a press that we ignore is answered too."""
    match update:
        case {"callback_query": {"id": str(callback_id)}}:
            return callback_id
    return None
