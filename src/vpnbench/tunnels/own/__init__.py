"""Tunnels that are the user's, which vpnbench measures and does not set up."""
