"""The Landmarks step."""
