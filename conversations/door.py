"""Where every channel hands in what it receives."""

import asyncio
from collections.abc import Sequence

from sqlmodel import col

from conversations import buttons, home
from conversations.cards import Card
from conversations.features import Repertoire
from conversations.port import Inbound, MenuEntry, Sender
from conversations.routing import route
from engine.kernel import outbox
from engine.kernel.core import Kernel
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from storage.tables import Run

SETTLED_POLL_S = 0.02


class FrontDoor:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    @property
    def menu(self) -> Sequence[MenuEntry]:
        return self._kernel.part(Repertoire).commands.menu()

    async def receive(self, events: Sequence[Inbound]) -> list[str | None]:
        return await self._kernel.write(lambda tx: [route(tx, event) for event in events])

    async def home(self, sender: Sender) -> Sequence[Card]:
        cards = await self._kernel.write(home.cards_for, sender)
        await buttons.remember(self._kernel, [button for card in cards for button in card.buttons])
        return cards

    async def settled(self, address: str) -> None:
        while await self._kernel.read(_is_busy, address):  # noqa: ASYNC110  Another process may be the one at work.
            await asyncio.sleep(SETTLED_POLL_S)


def _is_busy(tx: Tx, address: str) -> bool:
    at_work = (col(Run.state).in_([State.QUEUED, State.RUNNING]), col(Run.address) == address)
    return bool(outbox.next_for(tx, address) or tx.count(Run, *at_work))
