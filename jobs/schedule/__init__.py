"""Runs each job when it is due, once across hosts."""
