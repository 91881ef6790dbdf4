"""The horizon, and the removal of what lies behind it."""
