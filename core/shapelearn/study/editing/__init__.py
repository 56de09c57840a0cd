"""Undoable edits of a study."""
