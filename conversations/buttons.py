"""Records what a card's buttons do, before anyone can press them, and numbers those that a platform cannot show."""

from collections.abc import Sequence
from dataclasses import replace

from conversations.cards import Button, Card
from conversations.document import Items, paragraph
from conversations.port import Message
from engine.kernel.core import Kernel
from engine.kernel.phrases import Locale
from engine.kernel.tx import Tx
from storage.tables import Action, Numbering


async def remember(kernel: Kernel, buttons: Sequence[Button]) -> None:
    if buttons:
        await kernel.write(_record, buttons)


def _record(tx: Tx, buttons: Sequence[Button]) -> None:
    for button in buttons:
        tx.put(Action, token=button.token, verb=button.verb, args=button.args, shown_at=tx.now)


def numbered(_: Locale, card: Card) -> Card:
    choices = Items(tuple((paragraph(button.label),) for button in card.buttons), start=1)
    how = paragraph(_("Answer with a number.", "Responde con un número."))
    return replace(card, text=(*card.text, choices, how), buttons=())


def note_posted(tx: Tx, address: str, message_id: str, numbered: Sequence[Button]) -> None:
    """A bare number answers only our last message, so that it never picks something further up."""
    tx.update_where(Numbering, {"address": address, "is_last": True}, is_last=False)
    if numbered:
        tokens = [button.token for button in numbered]
        tx.put(Numbering, address=address, message_id=message_id, tokens=tokens, is_last=True, shown_at=tx.now)


def token_chosen(tx: Tx, message: Message) -> str | None:
    number = message.text.strip(" .)")
    if not (number.isdecimal() and len(number) <= 3):
        return None
    which = {"message_id": message.quoted.message_id} if message.quoted else {"is_last": True}
    numbering = tx.find(Numbering, address=message.address, **which)
    return numbering.tokens[int(number) - 1] if numbering and 0 < int(number) <= len(numbering.tokens) else None
