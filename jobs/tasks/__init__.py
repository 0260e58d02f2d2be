"""Long tasks: responsibilities made of legs of work, and the waits between them."""
