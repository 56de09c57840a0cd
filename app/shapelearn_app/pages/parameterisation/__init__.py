"""The Parameterisation step."""
