"""/member and /me."""
