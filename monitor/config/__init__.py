"""The settings, their defaults, and the loading of the config file."""
