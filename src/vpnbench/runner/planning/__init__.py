"""What to measure next, and for how long."""
