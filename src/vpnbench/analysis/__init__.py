"""Pure functions from trials to figures and warnings."""
