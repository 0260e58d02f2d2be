"""/mcp: the servers whose tools agents can be granted."""
