"""Handing a webhook's events to the door, and telling a presser what the door answered."""

from functools import partial
from typing import Any

from adapters.common.errands import Errands
from adapters.common.recent import Recent
from adapters.whatsapp import rendering
from adapters.whatsapp.inbound import Reader
from adapters.whatsapp.sending import Sending
from conversations.cards import Card
from conversations.port import Door, Message, Outgoing, Press
from engine.kernel.clock import Clock

MAX_REMEMBERED_CHATS = 4096


class Receiving:
    def __init__(self, phone_id: str, sending: Sending, clock: Clock, door: Door) -> None:
        self._reader = Reader(phone_id)
        self._sending = sending
        self._door = door
        self._errands = Errands(clock)
        self.latest: Recent[str, str] = Recent(MAX_REMEMBERED_CHATS)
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
                self.latest[event.address] = event.message_id
            elif isinstance(event, Press) and answer:  # It stands for another platform's pop-up.
                outgoing = Outgoing(event.address, rendering.split(Card.saying(answer))[0], key="")
                self._errands.show(partial(self._sending.send, outgoing))

    async def stop(self) -> None:
        await self._errands.stop()
