"""Widgets that render shapes and plots from scene descriptions."""
