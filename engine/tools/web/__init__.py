"""Requests to the web, and the rules on where they may go."""
