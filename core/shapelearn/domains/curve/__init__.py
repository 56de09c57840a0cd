"""The line and circle domains of outlines."""
