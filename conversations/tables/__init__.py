"""/table and /row."""
