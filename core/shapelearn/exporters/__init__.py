"""Exports for other programs, in one module for each family."""
