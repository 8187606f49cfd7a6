"""Flags, the environment, `.env` and the plan file, resolved once into a request for one operation."""
