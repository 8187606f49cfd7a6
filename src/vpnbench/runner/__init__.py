"""The schedule, the meter, the checks and the loop."""
