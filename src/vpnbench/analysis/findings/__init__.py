"""What limited each result, and what casts doubt on it."""
