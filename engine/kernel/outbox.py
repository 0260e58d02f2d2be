"""Whatever we send is a row, written in the transaction that caused it."""

from collections.abc import Mapping
from enum import IntEnum, StrEnum
from typing import Any

from sqlalchemy import bindparam, select
from sqlmodel import col

from engine.kernel.events import NoticeFailed
from engine.kernel.phrases import Phrase
from engine.kernel.tx import Tx
from storage.prepared import Prepared, snapshot, table_of
from storage.tables import Copy, Member, Notice

LINE = "line"
"""The kind of a notice that is one phrase."""


class State(StrEnum):
    WAITING = "waiting"
    HELD = "held"
    SENT = "sent"
    """The platform took it, and may yet report that it did not arrive."""
    FAILED = "failed"
    RESTORED = "restored"
    """It was unsent in a backup, and waits for an owner to say whether it goes."""


class Priority(IntEnum):
    REPLY = 0
    """Replies and decisions, which go first in a backlog."""
    POST = 1


_WAITING = col(Notice.state) == State.WAITING.value
_ADDRESSES = Prepared(select(col(Notice.address)).where(_WAITING).distinct())
_NEXT = Prepared(
    select(table_of(Notice))
    .where(_WAITING, col(Notice.address) == bindparam("address"))
    .order_by(col(Notice.priority), col(Notice.id))
    .limit(1)
)


def post(
    tx: Tx,
    address: str,
    kind: str,
    payload: Mapping[str, Any],
    *,
    priority: Priority = Priority.REPLY,
    fold: str | None = None,
    **columns: Any,
) -> Notice:
    """Send a notice, which is rendered when its turn comes. It replaces unsent ones with the same `fold`."""
    if tx.cause and tx.cause.address == address and not columns.get("refresh"):
        columns.setdefault("under", tx.cause.input.get("under"))  # Work that has a thread keeps to it.
    folded = 0
    if fold:
        for state in (State.WAITING, State.HELD):
            for older in tx.find_all(Notice, state=state, address=address, fold=fold, parts_sent=0):
                folded += older.folded + 1
                tx.delete(Notice, id=older.id)
    tx.after_commit(tx.kernel.courier.wake, address)
    return tx.insert(
        Notice,
        state=State.WAITING,
        address=address,
        kind=kind,
        payload=payload,
        priority=priority,
        fold=fold,
        folded=folded,
        created_at=tx.now,
        **columns,
    )


def say(tx: Tx, address: str, phrase: Phrase, **columns: Any) -> None:
    post(tx, address, LINE, {"phrase": phrase.dump()}, **columns)


def tell(tx: Tx, member: Member, phrase: Phrase) -> None:
    """Say it to a member in private."""
    say(tx, member.address, phrase, reader_id=member.id)


def refresh(tx: Tx, subject: str, kind: str, payload: Mapping[str, Any]) -> None:
    """Have every copy of a subject's card show its present state, also those that are still on their way."""
    places = {notice.address: notice.reader_id for notice in tx.find_all(Notice, subject=subject)}
    places |= {copy.address: copy.reader_id for copy in tx.find_all(Copy, subject=subject)}
    for address, reader_id in places.items():
        post(tx, address, kind, payload, subject=subject, refresh=True, fold=subject, reader_id=reader_id)


def next_for(tx: Tx, address: str) -> Notice | None:
    return next((snapshot(Notice, row) for row in tx.query(_NEXT, address=address)), None)


def addresses_waiting(tx: Tx) -> list[str]:
    return [row["address"] for row in tx.query(_ADDRESSES)]


def count_parts(tx: Tx, notice: Notice, sent: int) -> None:
    tx.update_where(Notice, {"id": notice.id, "bounces": notice.bounces}, parts_sent=sent)


def delivered(tx: Tx, notice: Notice, *, may_bounce: bool = False) -> bool:
    """False means that the platform was quicker to report that it did not arrive."""
    if not may_bounce:
        tx.delete(Notice, id=notice.id)
        return True
    now = tx.find(Notice, id=notice.id)
    if now and (now.bounces != notice.bounces or now.state == State.FAILED):
        return False
    tx.update(notice, state=State.SENT, sent_at=tx.now)
    return True


def send_again(tx: Tx, notice: Notice) -> None:
    tx.update(notice, state=State.WAITING, parts_sent=0, bounces=notice.bounces + 1, sent_at=None)
    tx.after_commit(tx.kernel.courier.wake, notice.address)


def hold(tx: Tx, address: str) -> None:
    tx.update_where(Notice, {"state": State.WAITING, "address": address}, state=State.HELD)


def release(tx: Tx, address: str) -> None:
    if tx.update_where(Notice, {"state": State.HELD, "address": address}, state=State.WAITING):
        tx.after_commit(tx.kernel.courier.wake, address)


def give_up(tx: Tx, notice: Notice, reason: Phrase) -> None:
    """Keep the record, without the content: it may hold a code."""
    tx.update(notice, state=State.FAILED, reason=tx.mask.deep(reason.dump()), payload={})
    tx.emit(NoticeFailed(notice, reason))
    if notice.sender_id is None:
        return
    sender = tx.get(Member, notice.sender_id)
    if sender.removed_at is None and sender.address != notice.address:
        report = Phrase(
            "I could not deliver a message to {address}. {reason}",
            "No pude entregar un mensaje en {address}. {reason}",
            address=notice.address,
            reason=reason,
        )
        tell(tx, sender, report)
