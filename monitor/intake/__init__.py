"""What happens to a record between a reader and a row."""
