"""Base classes and components that several steps share."""
