"""Translates to and from each chat platform. Adapters never decide."""
