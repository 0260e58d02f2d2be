"""Long tasks."""

from typing import Any

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial, sparse_index


class Task(SQLModel, table=True):
    __table_args__ = (
        Index(None, "member_id", "closed_at", "id"),
        sparse_index("topic"),
        {"sqlite_autoincrement": True},
    )

    id: int = serial()
    title: str
    state: str = Field(index=True)
    result: str | None = None
    member_id: int = big(foreign_key="member.id")
    agent_id: str = Field(foreign_key="agent.id")
    address: str
    conversation_id: int = big(unique=True)
    """Each leg is a segment of it, and what wakes the task waits in its inbox."""

    outcome: str
    good_enough: str | None = None
    constraints: list[str] = json(default=[])
    needs_approval: str | None = None
    corrections: list[dict[str, Any]] = json(default=[])
    environment: str
    deadline: float | None = None
    budget: int = big()
    cost: int = big(default=0)

    leg_id: int | None = big(default=None)
    """Its one unfinished run. While the task waits, that run is pending."""
    legs_left: int
    failures: int = 0
    """Of legs, since the last checkpoint."""
    checkpoint: dict[str, Any] | None = json(default=None)
    wait: dict[str, Any] | None = json(default=None)
    topic: str | None = None
    """Of the events that it waits for."""
    listens_since: float
    """When its latest leg was woken."""
    heard: list[dict[str, Any]] = json(default=[])
    """How far it has read each source of events, with the latest source last."""
    asked: dict[str, str] = json(default={})
    """What was asked of whom, by their member id. They may write to the task."""
    closing: dict[str, Any] | None = json(default=None)
    created_at: float
    closed_at: float | None = None


class TaskEvent(SQLModel, table=True):
    """What happened while some task was open, in case it comes to wait for just that."""

    __tablename__ = "task_event"
    __table_args__ = (Index(None, "topic", "id"), {"sqlite_autoincrement": True})

    id: int = serial()
    topic: str
    at: float
    text: str
    data: dict[str, Any] = json()
    caused_by: int | None = big(default=None)
    """The conversation of the run that caused it."""
