"""Whether each tool works as it did on the days before, whatever the prompt version."""
