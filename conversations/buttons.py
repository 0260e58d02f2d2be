"""Records what a card's buttons do, before anyone can press them."""

from conversations.cards import Card
from engine.kernel.core import Kernel
from storage.tables import Action


async def remember(kernel: Kernel, card: Card) -> None:
    if card.buttons:
        await kernel.write(
            lambda tx: [tx.insert_new(Action, token=b.token, verb=b.verb, args=b.args) for b in card.buttons]
        )
