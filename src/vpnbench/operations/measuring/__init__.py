"""The operations that take measurements, and the steps that they share."""
