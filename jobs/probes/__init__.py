"""Runs fixed tasks against an agent, so that the work is the same every time."""
