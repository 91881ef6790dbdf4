"""How the fleet, and driftline itself, are doing."""
