"""Inbound hooks, and the alerts that they bring."""
