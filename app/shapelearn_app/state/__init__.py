"""The open study, the worker thread and the preferences."""
