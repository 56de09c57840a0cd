"""Conversion of raw file contents to valid shapes, with a record of every repair."""
