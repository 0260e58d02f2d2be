"""Runs and their journals."""

from typing import Any

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial, sparse_index


class Run(SQLModel, table=True):
    __table_args__ = (
        # Only a running run has a slot, so this is what keeps a lane within its limit.
        sparse_index("slot", "lane", unique=True),
        Index(None, "state", "lane", "queued_at", "id"),
        sparse_index("key", unique=True),
        sparse_index("wake_at"),
        sparse_index("event_key"),
        sparse_index("parent_id"),
        sparse_index("root_id"),
        sparse_index("conversation_id", "state"),
        sparse_index("requester_id", "id"),
        sparse_index("fingerprint"),
        sparse_index("fingerprint", "in_doubt"),
        sparse_index("retry_of"),
        sparse_index("held_as"),
        {"sqlite_autoincrement": True},
    )

    id: int = serial()
    kind: str
    state: str
    key: str | None = None
    """A name by which its maker finds it again."""

    lane: str | None = None
    lane_limit: int = 1
    slot: int | None = None
    background: bool = False
    awaited: bool = False
    """Its parent waits for it, and lends it its place."""
    epoch: int = 0
    holder: int | None = None
    """The process that claimed it last."""
    cuts: int = 0
    """Times it was cut short since its last step."""

    parent_id: int | None = big(default=None)
    root_id: int | None = big(default=None)
    depth: int = 0
    retry_of: int | None = big(default=None)

    requester_id: int | None = big(default=None, foreign_key="member.id")
    agent_id: str | None = Field(default=None, foreign_key="agent.id")
    conversation_id: int | None = big(default=None)
    address: str | None = None
    private: bool = True
    """Only its requester reads what it posts."""

    input: dict[str, Any] = json(default={})
    output: Any = json(default=None, nullable=True)
    code: str | None = None
    reason: dict[str, Any] | None = json(default=None)
    warnings: list[dict[str, Any]] = json(default=[])
    cost: int = big(default=0)
    fingerprint: str | None = None
    """For an irreversible call, a digest of its verb and arguments."""
    in_doubt: bool = False
    """It began to act, and nobody has said yet whether it happened."""

    wake_at: float | None = None
    """When a waiting run is queued, or a running one times out."""
    event_key: str | None = None
    held_as: str | None = None
    held_wake_at: float | None = None
    """After a restore it is held. These are the state and the `wake_at` that it would have otherwise."""
    time_left_s: float
    created_at: float
    queued_at: float | None = None
    """When it first joined the queue, which is its place in its lane."""
    started_at: float | None = None
    ended_at: float | None = None


class Step(SQLModel, table=True):
    __table_args__ = (sparse_index("conversation_id", "segment", "id"),)

    id: int = serial()
    run_id: int = big(foreign_key="run.id", ondelete="CASCADE", index=True)
    conversation_id: int | None = big(default=None)
    segment: int = 0
    kind: str
    content: dict[str, Any] = json()
    at: float
