"""Members, and the ways they prove who they are."""

from typing import Any

from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial


class Member(SQLModel, table=True):
    id: int = serial()
    handle: str = Field(unique=True)
    name: str
    role: str = Field(index=True)
    language: str | None = None
    """Their own choice, which goes before the platform's."""
    platform_language: str | None = None
    timezone: str | None = None
    address: str
    """Where they prefer to be reached."""
    created_at: float
    removed_at: float | None = None


class Account(SQLModel, table=True):
    id: str = Field(primary_key=True)
    member_id: int = big(foreign_key="member.id", index=True)
    address: str
    seen: bool = False
    """False until the account first writes and we learn its name."""
    organisation: str | None = None
    listed_as: str | None = None
    """The role that the settings last gave it, if they name it."""


class Presence(SQLModel, table=True):
    """A member who has been seen in a group."""

    member_id: int = big(foreign_key="member.id", primary_key=True)
    place: str = Field(primary_key=True)


class Stranger(SQLModel, table=True):
    account: str = Field(primary_key=True)
    answered: bool = False
    guesses: int = 0
    guessing_since: float = 0


class EntryCode(SQLModel, table=True):
    """A one-use code that admits its sender with a role, or links their account to a member."""

    __tablename__ = "entry_code"

    digest: str = Field(primary_key=True)
    role: str | None = None
    member_id: int | None = big(default=None, foreign_key="member.id")
    """Who made it. None for the code that claims a service with no owner."""
    expires_at: float


class ApiKey(SQLModel, table=True):
    __tablename__ = "api_key"

    id: int = serial()
    member_id: int = big(foreign_key="member.id", index=True)
    name: str
    digest: str = Field(unique=True)
    scopes: list[str] = json()
    created_at: float
    revoked_at: float | None = None


class Replay(SQLModel, table=True):
    """The outcome of an API call, kept under its idempotency key."""

    key_id: int = big(foreign_key="api_key.id", primary_key=True)
    key: str = Field(primary_key=True)
    fingerprint: str
    sealed_outcome: bytes
    created_at: float


class Audit(SQLModel, table=True):
    id: int = serial()
    at: float
    member_id: int | None = big(default=None, foreign_key="member.id")
    agent_id: str | None = None
    via: str
    verb: str
    args: dict[str, Any] = json()
    outcome: str
    run_id: int | None = big(default=None)
    approved_by: int | None = big(default=None, foreign_key="member.id")
