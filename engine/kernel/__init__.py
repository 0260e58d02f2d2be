"""Verbs, runs, decisions, events and the outbox. The kernel knows no feature."""
