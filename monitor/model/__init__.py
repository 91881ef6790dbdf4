"""The frozen values that every other part passes around."""
