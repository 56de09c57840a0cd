"""The correspondence methods, and running them."""
