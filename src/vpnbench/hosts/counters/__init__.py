"""What a machine's kernel counts."""
