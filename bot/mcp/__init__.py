"""Relevo as an MCP server, for other assistants."""
