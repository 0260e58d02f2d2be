"""The lasting workspace and its files."""
