"""Places that run commands."""
