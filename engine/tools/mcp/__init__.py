"""MCP servers that an admin adds, whose tools become verbs."""
