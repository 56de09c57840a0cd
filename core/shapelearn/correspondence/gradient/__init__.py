"""The gradient optimiser and its cost."""
