"""Correspondence: its initialisation, and the optimisers that refine it and yield snapshots."""
