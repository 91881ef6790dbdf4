"""Audits tools, memory and search, whatever the prompt version."""
