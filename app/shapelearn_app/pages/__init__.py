"""One page for each step. A page refreshes its display from the workspace whenever the workspace changes."""
