"""/agent, /knowledge, /memory and /skill."""
