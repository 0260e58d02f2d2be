"""HTTP: the API, the channels' webhooks and the health check."""
