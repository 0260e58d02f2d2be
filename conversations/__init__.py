"""Talks with people, the same on every platform."""
