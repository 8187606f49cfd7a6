"""Measurements that are more than one plan: calibrating, tuning, and timing ciphers."""
