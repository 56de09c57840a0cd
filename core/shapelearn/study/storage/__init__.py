"""The study file, and writing other files safely."""
