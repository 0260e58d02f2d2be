"""Alembic's entry point. The caller owns the connection and its transaction."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import TypeDecorator

from storage.schema import metadata
from storage.tables.library import is_ordinary


def _render(kind: str, item: Any, _: Any) -> str | Literal[False]:
    """Write plain SQLAlchemy types, so that an old migration never depends on today's code."""
    if kind == "type" and isinstance(item, TypeDecorator):
        return f"sa.{item.impl!r}"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata(),
    render_as_batch=True,
    render_item=_render,
    include_name=is_ordinary,
)
context.run_migrations()
