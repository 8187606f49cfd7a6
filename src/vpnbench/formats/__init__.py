"""Readers of other programs' output: text in, records out."""
