"""Keeping the service: what a restore holds, pruning, metrics and health."""
