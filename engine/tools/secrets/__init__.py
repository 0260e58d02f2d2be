"""Secrets, which agents use by name and never see."""
