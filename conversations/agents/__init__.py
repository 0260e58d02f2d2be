"""/agent."""
