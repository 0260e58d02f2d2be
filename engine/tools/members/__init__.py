"""Who is let in, and with what role."""
