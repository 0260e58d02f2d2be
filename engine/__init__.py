"""Runs agents safely."""
