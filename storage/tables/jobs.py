"""Scheduled jobs, inbound hooks and their alerts."""

from typing import Any

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial, sparse_index


class Job(SQLModel, table=True):
    __table_args__ = (
        Index(None, "creator_id", "listing", "id"),
        Index(None, "shared", "listing", "id"),
        sparse_index("under"),
        {"sqlite_autoincrement": True},
    )

    id: int = serial()
    name: str
    name_key: str = Field(index=True)
    state: str
    listing: str
    """The list that shows it: `current`, `monitors`, `finished` or `archived`."""
    creator_id: int = big(foreign_key="member.id")
    member_id: int = big(foreign_key="member.id", index=True)
    """Who it acts for."""
    shared: bool = False
    agent_id: str | None = Field(default=None, foreign_key="agent.id")
    """Who does its work, or for a verb, whose grants bound it."""

    message: str | None = None
    model: str | None = None
    urls: list[str] = json(default=[])
    """Those in its message that came from a person, so that they can be read unasked."""
    script: str | None = None
    network: bool = False
    secrets: list[str] = json(default=[])
    folder_id: int | None = big(default=None, foreign_key="stored_file.id")
    verb: str | None = None
    args: dict[str, Any] = json(default={})
    cleared: str | None = None
    """What was approved for it, if its call needs a yes."""
    inputs: list[dict[str, Any]] = json(default=[])
    confirm: bool = False
    timeout_s: float

    schedule: dict[str, Any] | None = json(default=None)
    timezone: str
    until: float | None = None
    max_runs: int | None = None
    runs_started: int = 0
    expires_at: float | None = None
    """Only a monitor has it."""
    next_at: float | None = None
    timer_id: int | None = big(default=None)

    address: str
    under: str | None = None
    """For a monitor that a task set up, that task. It posts in its thread, and ends with it."""
    notify: str
    pattern: str | None = None
    failing: str | None = None
    """A digest of the error that was last posted, until it recovers."""
    skipping: bool = False
    conversation_id: int | None = big(default=None)
    created_at: float


class JobRun(SQLModel, table=True):
    __tablename__ = "job_run"
    __table_args__ = (Index(None, "job_id", "run_id"),)

    run_id: int = big(foreign_key="run.id", ondelete="CASCADE", primary_key=True)
    job_id: int = big(foreign_key="job.id", ondelete="CASCADE")


class JobOutput(SQLModel, table=True):
    """What a job's last success gave."""

    __tablename__ = "job_output"

    job_id: int = big(foreign_key="job.id", ondelete="CASCADE", primary_key=True)
    text: str


class Hook(SQLModel, table=True):
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = serial()
    name: str
    member_id: int = big(foreign_key="member.id", index=True)
    sealed_token: bytes
    address: str | None = None
    """Where it posts, if it does."""
    verb: str | None = None
    args: dict[str, Any] = json(default={})
    runbooks: list[int] = json(default=[])
    posted_at: list[float] = json(default=[])
    """When its latest cards went out."""
    storm_id: int | None = big(default=None)
    created_at: float


class Alert(SQLModel, table=True):
    """One card: an alert group, a pull request, a payload, or a storm of them."""

    __table_args__ = (
        Index(None, "hook_id", "key", "id"),
        sparse_index("storm_id", "state"),
        {"sqlite_autoincrement": True},
    )

    id: int = serial()
    hook_id: int = big(foreign_key="hook.id", ondelete="CASCADE")
    key: str
    state: str
    content: dict[str, Any] = json(default={})
    storm_id: int | None = big(default=None)
    """The storm whose card stands for it."""
    repeats: int = 0
    acknowledged_by: int | None = big(default=None, foreign_key="member.id")
    snoozed_until: float = 0
    created_at: float
    changed_at: float = Field(index=True)
    announced_at: float
