"""The Optimise step."""
