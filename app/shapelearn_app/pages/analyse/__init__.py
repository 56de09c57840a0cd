"""The Analyse step: a page with one task for each tab."""
