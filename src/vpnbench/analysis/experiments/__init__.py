"""What the experiments compare and fit."""
