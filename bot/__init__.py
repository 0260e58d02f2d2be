"""Starts and wires the program: settings, command line and HTTP server."""
