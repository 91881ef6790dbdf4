"""The facts that the audits read, and what they found."""
