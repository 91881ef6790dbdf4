"""Judges runs against a baseline of the same prompt version."""
