"""What every VPN shares, and a module or a folder for each VPN."""
