"""Scheduled jobs and monitors."""
