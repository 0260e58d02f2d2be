"""Named environments: the sandbox on the server, and the computers that people connect."""
