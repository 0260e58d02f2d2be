"""What agents can do, one folder a tool."""
