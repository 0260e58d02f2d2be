"""What was spent, and the limits on it."""
