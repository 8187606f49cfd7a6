"""Which VPN to choose, whether it is enough, and what it costs."""
