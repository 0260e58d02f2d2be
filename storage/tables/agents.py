"""Agents, their conversations and what they spend."""

from typing import Any

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial, sparse_index


class Agent(SQLModel, table=True):
    id: str = Field(primary_key=True)
    handle: str = Field(unique=True)
    name: str
    description: str = ""
    instructions: str = ""
    starters: list[str] = json(default=[])
    model: str | None = None
    effort: str | None = None
    timezone: str | None = None
    daily_budget: int | None = big(default=None)
    tools: list[str] = json(default=[])
    hosts: list[str] = json(default=[])
    approvers: list[str] = json(default=[])
    version: int = 1
    created_by: int | None = big(default=None, foreign_key="member.id")
    created_at: float
    archived_at: float | None = None


class AgentVersion(SQLModel, table=True):
    """A definition as it was before it was replaced."""

    __tablename__ = "agent_version"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    version: int = Field(primary_key=True)
    definition: dict[str, Any] = json()
    replaced_at: float


class Grant(SQLModel, table=True):
    """Something that is attached to an agent."""

    __tablename__ = "agent_grant"
    __table_args__ = (Index(None, "kind", "ref"),)

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    kind: str = Field(primary_key=True)
    ref: str = Field(primary_key=True)
    access: str = ""
    line: str = ""


class Binding(SQLModel, table=True):
    address: str = Field(primary_key=True)
    agent_id: str = Field(foreign_key="agent.id")


class Prompt(SQLModel, table=True):
    """A system prompt and tool list, frozen for the conversations that began with it."""

    digest: str = Field(primary_key=True)
    system: str
    tools: list[dict[str, Any]] = json()


class Conversation(SQLModel, table=True):
    __table_args__ = (sparse_index("open_at", unique=True), {"sqlite_autoincrement": True})

    id: int = serial()
    address: str | None = Field(default=None, index=True)
    open_at: str | None = None
    """Its address, for as long as it is the conversation there."""
    private: bool
    agent_id: str = Field(foreign_key="agent.id")
    agent_version: int = 0
    """The version of the agent that the model has been told of."""
    prompt: str | None = Field(default=None, foreign_key="prompt.digest")
    segment: int = 0
    context_tokens: int = 0
    turn_id: int | None = big(default=None)
    """Its one unfinished turn."""
    last_turn_at: float | None = None
    created_at: float


class InboxEntry(SQLModel, table=True):
    """Something that waits for a conversation's next turn. It is deleted as the turn journals it."""

    __tablename__ = "inbox_entry"

    id: int = serial()
    conversation_id: int = big(foreign_key="conversation.id", ondelete="CASCADE", index=True)
    member_id: int | None = big(default=None, foreign_key="member.id")
    """Who the turn that it starts acts for. None for a note, which starts no turn."""
    blocks: list[dict[str, Any]] = json()
    attachments: list[dict[str, Any]] = json(default=[])
    message_id: str | None = None
    wordless: bool = False
    forwarded: bool = False
    joins_thread: bool = False


class KnownUrl(SQLModel, table=True):
    """A URL that a member typed, or a page linked to, in a conversation."""

    __tablename__ = "known_url"
    __table_args__ = ({"sqlite_with_rowid": False},)

    conversation_id: int = big(foreign_key="conversation.id", ondelete="CASCADE", primary_key=True)
    digest: str = Field(primary_key=True)


class Spend(SQLModel, table=True):
    """One model call."""

    __table_args__ = (sparse_index("held", "run_id", "agent_id"), Index(None, "day", "agent_id", "member_id", "model"))

    id: int = serial()
    day: str
    run_id: int = big()
    agent_id: str = Field(foreign_key="agent.id")
    member_id: int | None = big(default=None, foreign_key="member.id")
    model: str
    held: int | None = big(default=None)
    """The most that it can cost, until it has ended."""
    cost: int = big(default=0)
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class DayBudget(SQLModel, table=True):
    __tablename__ = "day_budget"

    day: str = Field(primary_key=True)
    scope: str = Field(primary_key=True)
    """An agent's id, or `organisation`."""
    spent: int = big(default=0)
    raised_by: int = big(default=0)
