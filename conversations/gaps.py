"""For a platform that does not keep what we miss, but lets us read it: where to look, and from when."""

from itertools import chain

from sqlalchemy import select
from sqlmodel import col

from conversations.chat.hearing import STAYS_IN_THREAD_S
from conversations.port import Missed
from engine.kernel.tx import Tx
from engine.tools.upkeep.holding import RESTORED_AT
from storage.tables import Account, Conversation, Member, Presence

MAX_GAP_S = 3 * 86400
"""Receipts must be kept for longer than this, since they are what tells a missed message from one that was taken."""


def missed(tx: Tx, channel: str, most: int) -> Missed:
    """What was said before a database was made or restored was said to another install, and was not missed."""
    since = tx.fact(_fact(channel))
    if since is None:
        caught_up(tx, channel, tx.now)
        return Missed(tx.now, ())
    since = max(since, tx.fact(RESTORED_AT, 0), tx.now - MAX_GAP_S)
    here, address, last_turn_at = f"{channel}:", col(Conversation.open_at), col(Conversation.last_turn_at)
    people = (
        select(col(Account.address))
        .join(Member, col(Member.id) == Account.member_id)
        .outerjoin(Conversation, address == Account.address)
        .where(col(Account.id).startswith(here), col(Member.removed_at).is_(None))
        .order_by(last_turn_at.desc().nulls_last(), col(Account.id))
    )
    written_in = select(col(Presence.place)).where(col(Presence.place).startswith(here)).distinct()
    posted_in = select(address).where(address.startswith(here), ~address.contains("/"), ~col(Conversation.private))
    followed = (
        select(address)
        .where(address.startswith(here), address.contains("/"), last_turn_at > since - STAYS_IN_THREAD_S)
        .order_by(last_turn_at.desc())
    )
    found = (tx.execute(query.limit(most)).scalars() for query in (people, written_in, posted_in, followed))
    return Missed(since, tuple(dict.fromkeys(chain.from_iterable(found))))


def caught_up(tx: Tx, channel: str, until: float) -> None:
    tx.set_fact(_fact(channel), until)


def _fact(channel: str) -> str:
    return f"caught_up:{channel}"
