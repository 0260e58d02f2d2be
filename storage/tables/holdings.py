"""Files, secrets and the service's own small facts."""

from typing import Any

from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial


class StoredFile(SQLModel, table=True):
    __tablename__ = "stored_file"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = serial()
    name: str
    media_type: str
    size: int = big()
    run_id: int | None = big(default=None, index=True)
    """Whoever may open this run may open the file."""
    created_at: float


class FileChunk(SQLModel, table=True):
    __tablename__ = "file_chunk"

    file_id: int = big(foreign_key="stored_file.id", ondelete="CASCADE", primary_key=True)
    position: int = Field(primary_key=True)
    data: bytes


class Secret(SQLModel, table=True):
    name: str = Field(primary_key=True)
    sealed: bytes
    hosts: list[str] = json(default=[])
    agents: list[str] = json(default=[])
    """The ids of the agents that may use it. Empty means all."""
    holder: str | None = None
    """The one thing that may use it, such as a bot. To all else it is only something to mask."""
    set_by: int = big(foreign_key="member.id")
    set_at: float


class Fact(SQLModel, table=True):
    name: str = Field(primary_key=True)
    value: Any = json(nullable=True)
