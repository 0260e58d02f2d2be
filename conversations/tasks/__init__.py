"""/task."""
