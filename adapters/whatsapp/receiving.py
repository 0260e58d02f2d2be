"""Handing a webhook's events to the door, and telling a presser what the door answered."""

import asyncio
from typing import Any

import structlog

from adapters.whatsapp import rendering
from adapters.whatsapp.inbound import Reader
from adapters.whatsapp.sending import Sending
from conversations.cards import Card
from conversations.port import Door, Message, Outgoing, Press
from engine.kernel.clock import Clock, backoff_s
from engine.kernel.sending import Hold, TryLater, Undeliverable

MAX_ANSWER_ATTEMPTS = 4
MAX_REMEMBERED_CHATS = 4096

log = structlog.get_logger()


class Receiving:
    def __init__(self, phone_id: str, sending: Sending, clock: Clock, door: Door) -> None:
        self._reader = Reader(phone_id)
        self._sending = sending
        self._clock = clock
        self._door = door
        self._errands: set[asyncio.Task[None]] = set()
        self.latest: dict[str, str] = {}
        """The last message from each address, since WhatsApp shows typing only in answer to one."""

    async def take(self, payload: Any) -> None:
        """When this returns, Meta may be told that it arrived."""
        batch = self._reader.batch(payload)
        for error in batch.other_failures:
            self._sending.note_failure(error)
        if not (events := batch.events):
            return  # Most webhooks only say that something was delivered or read.
        for event, answer in zip(events, await self._door.receive(events), strict=False):
            if isinstance(event, Message):
                self._remember(event)
            elif isinstance(event, Press) and answer:
                errand = asyncio.create_task(self._answer(event.address, answer))
                self._errands.add(errand)
                errand.add_done_callback(self._errands.discard)

    async def stop(self) -> None:
        for errand in self._errands:
            errand.cancel()
        await asyncio.gather(*self._errands, return_exceptions=True)

    def _remember(self, message: Message) -> None:
        self.latest.pop(message.address, None)
        self.latest[message.address] = message.message_id
        if len(self.latest) > MAX_REMEMBERED_CHATS:
            del self.latest[next(iter(self.latest))]

    async def _answer(self, address: str, text: str) -> None:
        """It stands for another platform's pop-up, so it is worth a few tries and no more."""
        outgoing = Outgoing(address, rendering.split(Card.saying(text))[0], key="")
        for attempt in range(1, MAX_ANSWER_ATTEMPTS + 1):
            try:
                await self._sending.send(outgoing)
                return
            except TryLater as wait:
                await self._clock.sleep(wait.seconds or backoff_s(attempt))
            except (Hold, Undeliverable):
                break
        log.info("whatsapp.press_unanswered", address=address)
