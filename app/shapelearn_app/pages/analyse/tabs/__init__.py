"""The tabs of the Analyse step. Each is a `Task`, listed in `registry`."""
