"""Reads logs into the store."""
