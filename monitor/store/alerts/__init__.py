"""Incidents and the outbox."""
