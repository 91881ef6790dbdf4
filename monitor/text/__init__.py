"""Times, numbers and text: parsed, worded and hashed."""
