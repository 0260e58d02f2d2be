"""Creating, changing, describing and running agents."""
