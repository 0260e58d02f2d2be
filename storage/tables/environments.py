"""People's computers, and the calls on their way to and from them."""

from typing import Any

from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial, sparse_index


class Environment(SQLModel, table=True):
    __table_args__ = (sparse_index("digest", unique=True),)

    name: str = Field(primary_key=True)
    member_id: int = big(foreign_key="member.id")
    digest: str | None = None
    """Of its token. A revoked one has none, and keeps its name so that no work finds another's computer under it."""
    shared_with: list[int] = json(default=[])
    shared_with_all: bool = False
    created_at: float

    session: str | None = None
    """Names the one `relevo connect` that serves it."""
    turn: int = 0
    """The number of that session's latest request for calls."""
    confined: bool = False
    """Its commands run in a sandbox."""
    seen_at: float | None = None
    online_until: float = 0
    edition: int = 0
    """Goes up whenever there is something to tell the computer."""


class EnvironmentCall(SQLModel, table=True):
    __tablename__ = "environment_call"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = serial()
    environment: str = Field(foreign_key="environment.name", index=True)
    run_id: int = big()
    epoch: int
    sealed: bytes
    """What to do, encrypted, since it may hold secrets."""
    session: str | None = None
    """Who it was handed to. It is set once."""
    report: dict[str, Any] | None = json(default=None)
    created_at: float


class EnvironmentChunk(SQLModel, table=True):
    """A part of the file that a call read."""

    __tablename__ = "environment_chunk"

    call_id: int = big(foreign_key="environment_call.id", ondelete="CASCADE", primary_key=True)
    position: int = Field(primary_key=True)
    data: bytes
