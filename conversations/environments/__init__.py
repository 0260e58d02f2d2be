"""Environments in chat."""
