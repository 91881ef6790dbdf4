"""Baselines and reports."""
