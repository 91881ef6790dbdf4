"""Runs, with the agents, versions, spans and sources that they come from."""
