"""Objective functions, which measure the complexity of the model that a correspondence gives."""
