"""The immutable values that describe a study and its runs."""
