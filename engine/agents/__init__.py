"""The agent loop, its model and its budget."""
