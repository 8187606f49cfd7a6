"""Every sentence about a result. It reads conclusions, and draws none."""
