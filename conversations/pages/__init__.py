"""The commands that lead to the web pages."""
