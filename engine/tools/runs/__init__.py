"""Looking into runs, and stopping or retrying them."""
