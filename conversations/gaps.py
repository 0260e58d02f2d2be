"""For a platform that does not keep what we miss, but lets us read it: where to look, and from when."""

from sqlalchemy import select
from sqlmodel import col

from conversations.port import Missed
from engine.kernel.tx import Tx
from engine.tools.upkeep.holding import RESTORED_AT
from storage.tables import Account, Conversation, Member

MAX_GAP_S = 3 * 86400
"""Receipts must be kept for longer than this, since they are what tells a missed message from one that was taken."""


def missed(tx: Tx, channel: str, most: int) -> Missed:
    """What was said before a database was made or restored was said to another install, and was not missed."""
    since = tx.fact(_fact(channel))
    if since is None:
        caught_up(tx, channel, tx.now)
        return Missed(tx.now, ())
    latest_first = (
        select(col(Account.address))
        .join(Member, col(Member.id) == Account.member_id)
        .outerjoin(Conversation, col(Conversation.open_at) == Account.address)
        .where(col(Account.id).startswith(f"{channel}:"), col(Member.removed_at).is_(None))
        .order_by(col(Conversation.last_turn_at).desc().nulls_last(), col(Account.id))
        .limit(most)
    )
    return Missed(max(since, tx.fact(RESTORED_AT, 0), tx.now - MAX_GAP_S), tuple(tx.execute(latest_first).scalars()))


def caught_up(tx: Tx, channel: str, until: float) -> None:
    tx.set_fact(_fact(channel), until)


def _fact(channel: str) -> str:
    return f"caught_up:{channel}"
