"""The initial correspondence."""
