"""Some platforms let us write only for a while after a person has. Past that, messages are held for them."""

from dataclasses import dataclass

from conversations.channels import traits_at
from conversations.port import Bounced
from engine.kernel import outbox
from engine.kernel.tx import Tx
from storage.tables import Copy, Notice, Window


@dataclass(frozen=True)
class Standing:
    """An address's window, as a delivery found it."""

    heard_at: float
    is_open: bool
    may_knock: bool
    """Once for each window's length, however many messages wait."""


def heard(tx: Tx, address: str, at: float) -> None:
    if traits_at(tx, address).window_s:
        window = _window(tx, address)
        tx.put(Window, address=address, heard_at=max(at, window.heard_at), knocked_at=0)
        outbox.release(tx, address)


def standing(tx: Tx, address: str) -> Standing | None:
    length = traits_at(tx, address).window_s
    if length is None:
        return None
    window = _window(tx, address)
    return Standing(window.heard_at, tx.now - window.heard_at < length, tx.now - window.knocked_at >= length)


def hold(tx: Tx, address: str, found: Standing, *, knocked: bool) -> None:
    window = _window(tx, address)
    if window.heard_at == found.heard_at:  # Otherwise they have just written.
        tx.put(Window, address=address, heard_at=0, knocked_at=tx.now if knocked else window.knocked_at)
        outbox.hold(tx, address)


def key_of(notice: Notice, part: int) -> str:
    return f"{notice.id}.{notice.bounces}.{part}"


def take_back(tx: Tx, bounced: Bounced) -> None:
    """All of a message's parts bounce together, so the first report counts and the whole of it goes again."""
    numbers = [int(number) for number in bounced.sent_key.split(".") if number.isdecimal() and len(number) < 10]
    notice = tx.find(Notice, id=numbers[0], bounces=numbers[1]) if len(numbers) == 3 else None
    if notice is None or notice.state == outbox.State.FAILED:
        return
    if notice.subject and not notice.refresh:
        tx.delete(Copy, subject=notice.subject, address=notice.address)
    if bounced.reason:
        outbox.give_up(tx, notice, bounced.reason)
        return
    window = _window(tx, notice.address)
    if notice.sent_at is None or window.heard_at <= notice.sent_at:
        tx.put(Window, address=notice.address, heard_at=0, knocked_at=window.knocked_at)
    outbox.send_again(tx, notice)


def _window(tx: Tx, address: str) -> Window:
    return tx.find(Window, address=address) or Window(address=address, heard_at=0, knocked_at=0)
