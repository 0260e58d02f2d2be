"""What agents are given to draw on: knowledge, memories and skills. Also agents that are only proposed.

The full-text indexes are derived from the ordinary `terms` columns, by triggers on SQLite and by a generated
column on PostgreSQL. Copying the ordinary tables into an empty database of either kind builds them again.
"""

from typing import Any

from sqlalchemy import Connection, Index, Table, UniqueConstraint, event
from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json, serial, sparse_index

SEARCH = "search_index"
"""In the name of everything derived: `TABLE_search_index` on SQLite, and a column on PostgreSQL."""


class Collection(SQLModel, table=True):
    """A knowledge base, a memory store or a skill."""

    __table_args__ = (UniqueConstraint("kind", "handle"), {"sqlite_autoincrement": True})

    id: int = serial()
    kind: str
    handle: str
    description: str = ""
    personal: bool = False
    """A memory store in which each member has only their own."""
    created_by: int | None = big(default=None, foreign_key="member.id")
    created_at: float


class Document(SQLModel, table=True):
    __table_args__ = (
        Index(None, "collection_id", "source"),
        sparse_index("loading_in"),
        {"sqlite_autoincrement": True},
    )

    id: int = serial()
    collection_id: int | None = big(default=None, foreign_key="collection.id")
    """None while it is loading, and once it is removed: it is shown or hidden whole, by one commit."""
    loading_in: int | None = big(default=None)
    """The run that is storing its passages."""
    source: str
    """A file's name, a URL or a title."""
    passages: int
    added_at: float


class Passage(SQLModel, table=True):
    id: int = serial()
    document_id: int = big(foreign_key="document.id", index=True)
    page: int | None = None
    section: str = ""
    text: str
    terms: str


class Memory(SQLModel, table=True):
    __table_args__ = (Index(None, "collection_id", "member_id", "id"), {"sqlite_autoincrement": True})

    id: int = serial()
    collection_id: int = big(foreign_key="collection.id")
    member_id: int = big(foreign_key="member.id")
    """Who it was kept for. In a personal store, the only one who can reach it."""
    text: str
    terms: str
    created_at: float


class SkillFile(SQLModel, table=True):
    __tablename__ = "skill_file"

    collection_id: int = big(foreign_key="collection.id", ondelete="CASCADE", primary_key=True)
    path: str = Field(primary_key=True)
    data: bytes


class Proposal(SQLModel, table=True):
    __table_args__ = (Index(None, "proposer_id", "state"), {"sqlite_autoincrement": True})

    id: int = serial()
    proposer_id: int = big(foreign_key="member.id")
    conversation_id: int | None = big(default=None)
    """Where one of our agents drafted it."""
    drafts: list[dict[str, Any]] = json()
    outcome: list[dict[str, Any]] = json()
    """What each draft would be, with its names resolved, as the proposer is shown it."""
    state: str
    created_at: float


def _create_search_index(new: Table, connection: Connection, **_: object) -> None:
    """Alembic does not see it, so a change here needs a migration written by hand."""
    table, index = new.name, f"{new.name}_{SEARCH}"
    if connection.dialect.name == "sqlite":
        add = f"INSERT INTO {index} (rowid, terms) VALUES (new.id, new.terms);"
        remove = f"INSERT INTO {index} ({index}, rowid, terms) VALUES ('delete', old.id, old.terms);"
        statements = [
            f"CREATE VIRTUAL TABLE {index} USING fts5(terms, content='{table}', content_rowid='id', tokenize='ascii')",
            f"CREATE TRIGGER {index}_insert AFTER INSERT ON {table} BEGIN {add} END",
            f"CREATE TRIGGER {index}_delete AFTER DELETE ON {table} BEGIN {remove} END",
            f"CREATE TRIGGER {index}_update AFTER UPDATE OF terms ON {table} BEGIN {remove} {add} END",
        ]
    else:
        statements = [
            f"ALTER TABLE {table} ADD {SEARCH} tsvector GENERATED ALWAYS AS (to_tsvector('simple', terms)) STORED",
            # With a pending list, searches would scan it, and one unlucky insert would merge all of it.
            f"CREATE INDEX {index} ON {table} USING gin ({SEARCH}) WITH (fastupdate = off)",
        ]
    for statement in statements:
        connection.exec_driver_sql(statement)


def is_ordinary(name: str | None, *_: object) -> bool:
    """False for the derived tables, columns and indexes, which Alembic and backups must leave alone."""
    return SEARCH not in (name or "")


for _searched in ("passage", "memory"):
    event.listen(SQLModel.metadata.tables[_searched], "after_create", _create_search_index)
