"""One for each output format. They know nothing of VPNs."""
