"""The product domain of shapes that have several parts."""
