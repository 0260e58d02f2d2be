"""The terminal as a chat channel."""
