"""Browser bots and flows in chat."""
