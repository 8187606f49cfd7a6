"""Arithmetic that both measuring and analysis use: of calls, of probes, and of TCP's start."""
