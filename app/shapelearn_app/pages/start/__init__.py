"""The pages that are shown before a study is open."""
