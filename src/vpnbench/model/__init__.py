"""Plans, trials, runs and metrics: plain data."""
