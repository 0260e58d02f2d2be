"""Telegram, on the Bot API."""
