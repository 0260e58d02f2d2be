"""Who is signed in to the web pages, and the links that let them in."""

from typing import Any

from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json


class WebLink(SQLModel, table=True):
    """It works once: to sign in, or to enter one secret."""

    __tablename__ = "web_link"

    id: str = Field(primary_key=True)
    """In the link's path. It says what the link is for, and is not enough to use it."""
    digest: str
    member_id: int = big(foreign_key="member.id", index=True)
    verb: str | None = None
    """The verb that is given the secret, with `args`. None for signing in."""
    args: dict[str, Any] = json(default={})
    expires_at: float


class WebSession(SQLModel, table=True):
    __tablename__ = "web_session"

    digest: str = Field(primary_key=True)
    member_id: int = big(foreign_key="member.id", index=True)
    expires_at: float
