"""The newest run against those before it. The run is the unit."""
