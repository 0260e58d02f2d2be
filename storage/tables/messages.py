"""What came in from the platforms, and what goes out."""

from typing import Any

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial, sparse_index


class Receipt(SQLModel, table=True):
    """An inbound event that was taken, so that its next copy does nothing."""

    __table_args__ = ({"sqlite_with_rowid": False},)

    key: str = Field(primary_key=True)
    at: float


class Notice(SQLModel, table=True):
    """A row of the outbox. It is deleted once delivered, unless its platform may yet bounce it."""

    __table_args__ = (
        Index(None, "state", "address", "priority", "id"),
        sparse_index("subject"),
        {"sqlite_autoincrement": True},
    )

    id: int = serial()
    state: str
    address: str
    priority: int
    kind: str
    payload: dict[str, Any] = json(default={})
    subject: str | None = None
    refresh: bool = False
    """Replace the subject's copies here, and post nothing new."""
    fold: str | None = None
    folded: int = 0
    """How many older notices this one stands for."""
    reply_to: str | None = None
    under: str | None = None
    """A subject, under whose first copy here it goes."""
    reader_id: int | None = big(default=None, foreign_key="member.id")
    """Whose language it is written in."""
    sender_id: int | None = big(default=None, foreign_key="member.id")
    """Who caused it, and is told if it cannot be delivered."""
    parts_sent: int = 0
    bounces: int = 0
    sent_at: float | None = None
    reason: dict[str, Any] | None = json(default=None)
    created_at: float


class Copy(SQLModel, table=True):
    """A posted message that is about a subject."""

    __tablename__ = "posted_copy"

    address: str = Field(primary_key=True)
    message_id: str = Field(primary_key=True)
    subject: str = Field(index=True)
    kind: str
    reader_id: int | None = big(default=None, foreign_key="member.id")


class Action(SQLModel, table=True):
    """What a button's token stands for."""

    token: str = Field(primary_key=True)
    verb: str
    args: dict[str, Any] = json()
    shown_at: float


class Numbering(SQLModel, table=True):
    """A message whose buttons were written out as numbers."""

    address: str = Field(primary_key=True)
    message_id: str = Field(primary_key=True)
    tokens: list[str] = json()
    is_last: bool
    shown_at: float


class Window(SQLModel, table=True):
    """An address where we may write only for a while after someone there has."""

    __tablename__ = "reply_window"

    address: str = Field(primary_key=True)
    heard_at: float
    knocked_at: float
