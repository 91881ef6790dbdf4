"""Drops old data, and keeps what later verdicts need."""
