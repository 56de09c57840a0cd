"""The re-parameterisations, optimisers and baselines of Davies 2002, chapters 7 to 11."""
