"""Browser bots: saved missions for a real browser."""
