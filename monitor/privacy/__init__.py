"""What is cut and masked before a log is stored."""
