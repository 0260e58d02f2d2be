"""Talking with an agent: turns, uploads, /new, /stop and /help."""
