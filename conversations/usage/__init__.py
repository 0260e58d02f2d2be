"""/usage."""
