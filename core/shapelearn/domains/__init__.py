"""The domains on which shapes are parameterised, and the maps between shapes and domains."""
