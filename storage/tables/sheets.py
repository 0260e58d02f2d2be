"""People's tables, their rows and their row tasks. Here they are called sheets, to tell them from SQL's."""

from typing import Any

from sqlalchemy import Column, Index, Text
from sqlmodel import Field, SQLModel

from storage.prepared import table_of
from storage.tables.columns import big, json, serial, sparse_index

SLOTS = tuple(f"c{number}" for number in range(101))
"""The SQL columns that hold a row's values, as text. One is spare, for a column that is changing type."""


class Sheet(SQLModel, table=True):
    __table_args__ = (sparse_index("held_by"), {"sqlite_autoincrement": True})

    id: int = serial()
    name: str
    folded_name: str = Field(index=True)
    owner_id: int = big(foreign_key="member.id")
    shares: dict[str, str] = json(default={})
    """Access, by `member:ID`, `role:NAME`, `at:GROUP` or `everyone`."""
    columns: list[dict[str, Any]] = json(default=[])
    last_column_id: int = 0
    row_count: int = 0

    edition: int = big(default=0)
    """The last import that was revealed, as the id of its `SheetChange`."""
    held_by: int | None = big(default=None)
    """The run that is importing into it or altering it."""
    untidy: bool = False
    """It may have records that nobody can see."""
    stale_slots: list[str] = json(default=[])

    max_concurrent: int | None = None
    """None while row tasks are off."""
    max_minutes: float | None = None
    created_at: float
    hidden: bool = False
    """It is deleted, or its first import is under way."""


class SheetRow(SQLModel, table=True):
    """A record of a row. An import writes new records beside the old, and one commit swaps them."""

    __tablename__ = "sheet_row"
    __table_args__ = (Index(None, "id"), sparse_index("deleted_at"), {"sqlite_with_rowid": False})

    sheet_id: int = big(primary_key=True)
    id: int = big(primary_key=True)
    since: int = big(default=0, primary_key=True)
    """The import that wrote it, or 0."""
    until: int | None = big(default=None)
    """The import that replaced it."""
    deleted_at: float | None = None
    body: str | None = None


for _slot in SLOTS:
    table_of(SheetRow).append_column(Column(_slot, Text))


class SheetChange(SQLModel, table=True):
    __tablename__ = "sheet_change"
    __table_args__ = (Index(None, "sheet_id", "row_id", "id"), {"sqlite_autoincrement": True})

    id: int = serial()
    sheet_id: int = big()
    row_id: int | None = big(default=None)
    """None for a change to the table as a whole."""
    kind: str
    detail: dict[str, Any] = json(default={})
    """For a row, each field's value before and after, by its column's id."""
    edition: int = big(default=0)
    """The import that it is part of."""
    member_id: int = big()
    agent_id: str | None = None
    run_id: int | None = big(default=None)
    at: float


class RowReading(SQLModel, table=True):
    """An agent was shown a row."""

    __tablename__ = "row_reading"
    __table_args__ = (Index(None, "conversation_id", "row_id"),)

    id: int = serial()
    conversation_id: int = big(foreign_key="conversation.id", ondelete="CASCADE")
    row_id: int = big()
    at: float


class Assignment(SQLModel, table=True):
    """An agent, an instruction and a trigger, for one row, for many, or as a standing rule."""

    __table_args__ = (Index(None, "sheet_id", "state"), {"sqlite_autoincrement": True})

    id: int = serial()
    sheet_id: int = big(foreign_key="sheet.id", ondelete="CASCADE")
    state: str
    agent_id: str = Field(foreign_key="agent.id")
    instruction: str
    at: float | None = None
    column_id: int | None = None
    value: str | None = None

    requester_id: int = big(foreign_key="member.id")
    address: str | None = None
    private: bool
    watched: bool = False
    """It was asked for in a chat, which is told how it goes."""
    offered: list[int] = json(default=[])
    """The rows that wait for a yes."""
    bulk: bool = False
    unfinished: int = 0
    refresh_due: bool = False
    created_at: float


class RowTask(SQLModel, table=True):
    """Its state is its run's."""

    __tablename__ = "row_task"
    __table_args__ = (sparse_index("row_id", unique=True), sparse_index("run_id"), Index(None, "agent_id", "id"))

    id: int = serial()
    assignment_id: int = big(foreign_key="assignment.id", ondelete="CASCADE", index=True)
    agent_id: str
    row_id: int | None = big(default=None)
    """Set for as long as it is its row's latest task."""
    run_id: int | None = big(default=None, foreign_key="run.id", ondelete="CASCADE")
    """None while it is only saved."""
    retried: bool = False
