"""The operations that only read results."""
