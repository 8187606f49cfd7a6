"""Tables of results, which every format can print."""
