"""MCP servers, and their tools as we last saw them."""

from typing import Any

from sqlmodel import Field, SQLModel

from storage.tables.columns import big, json


class McpServer(SQLModel, table=True):
    __tablename__ = "mcp_server"

    name: str = Field(primary_key=True)
    reach: dict[str, Any] = json()
    """Its command and environment, or its URL and headers. Secrets are there by name only."""
    timeout_s: float
    added_by: int = big(foreign_key="member.id")
    added_at: float


class McpTool(SQLModel, table=True):
    __tablename__ = "mcp_tool"

    server: str = Field(foreign_key="mcp_server.name", ondelete="CASCADE", primary_key=True)
    name: str = Field(primary_key=True)
    """As it is in its verb."""
    own_name: str
    """As its server spells it."""
    description: str
    input_schema: dict[str, Any] = json()
    read_only: bool
    """Its server says so, which proves nothing."""
    digest: str
    """Of its whole definition and how its server is reached: what an admin's trust was given to."""
    allowed: bool = False
    """An admin said that it needs no review."""
