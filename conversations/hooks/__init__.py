"""/hook, and the cards of alerts."""
