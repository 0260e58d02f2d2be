"""Creating and changing agents."""
