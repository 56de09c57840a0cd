"""The training sets of the thesis's experiments, from the data beside the repository."""

from functools import cache
from pathlib import Path

import shapelearn as sl
from shapelearn.analysis.user_points import read_points

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@cache
def _load_cohort(pattern: str, slice_arguments: tuple[int | None, ...], closed: bool | None) -> sl.Cohort:
    files = sorted(DATA.glob(pattern))[slice(*slice_arguments)]
    if not files:
        raise SystemExit(f"This experiment needs {DATA / pattern}.")
    return sl.load_cohort(files, sl.InputOptions(closed=closed).apply_batch_defaults())


def prepare_study(
    pattern: str, *slice_arguments: int | None, closed: bool | None = None, **settings: object
) -> sl.Study:
    """Prepare a study of a slice of the sorted files. Landmarks are used by the manual method only."""
    return sl.prepare(_load_cohort(pattern, slice_arguments or (None,), closed), use_landmarks=False, **settings)


def prepare_ten_hands(**settings: object) -> sl.Study:
    """Prepare a study of every fourth hand, which includes all four people."""
    return prepare_study("hands/outlines/*.csv", 0, None, 4, **settings)


def prepare_hippocampi(count: int, **settings: object) -> sl.Study:
    return prepare_study("hippocampus/meshes/*.ply", count, points=1026, **settings)


def place_landmarks(study: sl.Study, directory: str) -> None:
    """Place the rows of each shape's table in `directory` as landmarks."""
    for name in study.names:
        for index, point in enumerate(read_points(DATA / directory / f"{name}.csv")):
            study.landmarks.place(f"landmark {index}", name, point)
