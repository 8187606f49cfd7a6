"""The operations that follow a link over time."""
