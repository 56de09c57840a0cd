"""Real data sets, which are kept beside the repository because their terms do not allow copying them in."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def get_shared_path(relative: str) -> Path:
    """Return the path of a data set such as "hands/outlines". The test is skipped if it is absent."""
    path = DATA / relative
    if not path.exists():
        pytest.skip(f"the data set {relative} is not in {DATA}")
    return path
