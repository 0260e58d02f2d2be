"""Sending mail, and reading the organisation's mailbox."""
