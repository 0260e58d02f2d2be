"""Ties a reply to the subject of the message that it answers."""

from conversations.port import Message
from engine.kernel.addresses import place_of
from engine.kernel.tx import Tx
from storage.tables import Copy


def copy_quoted(tx: Tx, message: Message) -> Copy | None:
    """A thread's first message was posted at the place, before there was a thread."""
    if message.quoted is None:
        return None
    places = (message.address, place_of(message.address))
    return next(filter(None, (tx.find(Copy, address=at, message_id=message.quoted.message_id) for at in places)), None)
