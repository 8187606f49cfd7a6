"""One module for each VPN."""
