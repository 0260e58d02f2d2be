"""Where every channel hands in what it receives."""

import asyncio
from collections.abc import Sequence

from sqlmodel import col

from conversations import buttons, gaps, home
from conversations.cards import Card
from conversations.features import Repertoire
from conversations.floods import Floods
from conversations.port import Inbound, MenuEntry, Missed, Sender
from conversations.routing import route
from engine.kernel import members, outbox
from engine.kernel.core import Kernel
from engine.kernel.runs import State
from engine.kernel.tx import Tx
from engine.tools.members import admission
from storage.tables import Run

SETTLED_POLL_S = 0.02


class FrontDoor:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        kernel.provide(Floods(kernel.clock))

    @property
    def menu(self) -> Sequence[MenuEntry]:
        return self._kernel.part(Repertoire).commands.menu()

    async def receive(self, events: Sequence[Inbound]) -> list[str | None]:
        return await self._kernel.write(lambda tx: [route(tx, event) for event in events])

    async def needs_organisation(self, sender: Sender) -> bool:
        return await self._kernel.read(
            lambda tx: bool(tx.fact(admission.WORKSPACES)) and members.of_account(tx, sender.account) is None
        )

    async def missed(self, channel: str, most: int) -> Missed:
        return await self._kernel.write(gaps.missed, channel, most)

    async def caught_up(self, channel: str, until: float) -> None:
        await self._kernel.write(gaps.caught_up, channel, until)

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
