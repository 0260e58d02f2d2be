"""Signing in to the web pages, and the one-time page for a secret."""
