"""What a node's machine is, has and lacks."""
