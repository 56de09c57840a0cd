"""The user's document: its state, its file, the correspondence methods and the edits."""
