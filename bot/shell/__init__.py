"""What each of the command line's commands does."""
