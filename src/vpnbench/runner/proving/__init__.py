"""Evidence of the path that traffic took."""
