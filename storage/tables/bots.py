"""Browser bots, their runs' steps, and the flows that feed them."""

from typing import Any

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial, sparse_index


class Bot(SQLModel, table=True):
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = serial()
    name: str
    name_key: str = Field(unique=True)
    active: bool = False
    creator_id: int = big(foreign_key="member.id")
    created_at: float

    mission: str
    start_url: str
    variables: list[dict[str, Any]] = json(default=[])
    captures: list[dict[str, Any]] = json(default=[])
    max_steps: int = 50
    timeout_s: float = 15 * 60
    serial: bool = False
    reads_only: bool = False
    model: str | None = None
    mail_from: str | None = None
    """The sender whose mail it may wait for. Unset means anyone."""

    recording: dict[str, Any] | None = json(default=None)
    edition: int = 0
    """Raised by each change that a recording does not outlive."""

    schedule: str | None = None
    timezone: str | None = None
    job: str | None = None
    """The job that fires its schedule, while it is active."""

    address: str | None = None
    table_ref: str | None = None
    table_writer_id: int | None = big(default=None, foreign_key="member.id")
    email: list[str] = json(default=[])
    webhook: str | None = None
    sealed_webhook_key: bytes
    include_inputs: bool = False


class BotRun(SQLModel, table=True):
    __tablename__ = "bot_run"
    __table_args__ = (Index(None, "bot_id", "run_id"),)

    run_id: int = big(foreign_key="run.id", ondelete="CASCADE", primary_key=True)
    bot_id: int = big(foreign_key="bot.id", ondelete="CASCADE")
    downloads: list[int] = json(default=[])


class BotStep(SQLModel, table=True):
    """One action that was tried in the browser."""

    __tablename__ = "bot_step"
    __table_args__ = (sparse_index("screenshot_id"),)

    id: int = serial()
    run_id: int = big(foreign_key="run.id", ondelete="CASCADE", index=True)
    do: str
    target: str = ""
    text: str = ""
    error: str | None = None
    replayed: bool = False
    at: float
    screenshot_id: int | None = big(default=None, foreign_key="stored_file.id", ondelete="SET NULL")


class BotQuestion(SQLModel, table=True):
    """A run that was asked for in chat, and lacks some inputs."""

    __tablename__ = "bot_question"

    member_id: int = big(foreign_key="member.id", primary_key=True)
    place: str = Field(primary_key=True)
    bot_id: int = big(foreign_key="bot.id", ondelete="CASCADE")
    args: dict[str, Any] = json()
    missing: list[str] = json()
    asked_at: float


class Flow(SQLModel, table=True):
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = serial()
    name: str
    name_key: str = Field(unique=True)
    fields: list[dict[str, Any]] = json()
    cleanup: str = ""
    review: bool = True
    reviewers: list[str] = json(default=[])
    """An audience's rows. With none, whoever starts it reviews it."""
    bot_id: int | None = big(default=None, foreign_key="bot.id", ondelete="SET NULL")
    creator_id: int = big(foreign_key="member.id")
    created_at: float
