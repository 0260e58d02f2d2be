"""Por revisar: decision cards, /review and /ask."""
