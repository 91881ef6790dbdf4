"""Turns reports and findings into incidents, and tells people of them."""
