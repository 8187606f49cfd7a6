"""Nodes put together, and the link between them."""
