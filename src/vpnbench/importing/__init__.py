"""Other people's files as trials."""
