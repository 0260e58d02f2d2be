"""Questions for people, and the permissions that spare them."""

from typing import Any

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial, sparse_index


class Decision(SQLModel, table=True):
    __table_args__ = (
        sparse_index("run_id"),
        sparse_index("key"),
        sparse_index("fold", "state"),
        sparse_index("batch_id"),
        sparse_index("conversation_id", "state"),
        {"sqlite_autoincrement": True},
    )

    id: int = serial()
    kind: str
    state: str = Field(index=True)
    brief: dict[str, Any] = json()
    data: dict[str, Any] = json(default={})
    """What its kind needs in order to act on the answer."""
    key: str | None = None
    fold: str | None = None
    batch_id: int | None = big(default=None)
    """The decision whose card it shares."""

    requester_id: int | None = big(default=None, foreign_key="member.id")
    run_id: int | None = big(default=None)
    """The work that it belongs to, and is withdrawn with."""
    conversation_id: int | None = big(default=None)
    origin: str | None = None
    """The address it was asked from."""
    admin_only: bool = False
    not_by: int | None = big(default=None, foreign_key="member.id")

    created_at: float
    deadline: float
    held: bool = False
    """After a restore, it can neither be answered nor expire until an owner says."""
    choice: str | None = None
    note: str | None = None
    answered_by: int | None = big(default=None, foreign_key="member.id")
    answered_from: str | None = None
    settled_at: float | None = None
    asked_again_as: int | None = big(default=None)


class Addressee(SQLModel, table=True):
    decision_id: int = big(foreign_key="decision.id", ondelete="CASCADE", primary_key=True)
    who: str = Field(primary_key=True)
    """`member:ID`, `role:NAME` or `at:ADDRESS`."""


class Allowance(SQLModel, table=True):
    """A standing permission: this agent may call this verb within this scope without asking."""

    __table_args__ = (
        UniqueConstraint("verb", "scope", "agent_id", "holder"),
        Index(None, "holder"),
        {"sqlite_autoincrement": True},
    )

    id: int = serial()
    verb: str
    scope: str
    agent_id: str = Field(foreign_key="agent.id")
    holder: str = ""
    """The work that alone has it, and that it ends with, such as a task. Empty if all the agent's work has it."""
    label: dict[str, Any] = json()
    granted_by: int = big(foreign_key="member.id")
    created_at: float
