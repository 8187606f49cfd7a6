from support.measuring import measure  # noqa: F401
