"""Posting to a chat."""
