"""Transfer landmarks from several annotated subjects, and pool the estimates by their median."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from shapelearn.analysis.transfer import Transfer, transfer_points
from shapelearn.errors import ShapelearnError, format_truncated_list
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.projection import project_onto_shape
from shapelearn.stats.tables import ResultTable
from shapelearn.study.study import Study

_SUGGESTED_COUNT = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledTransfer(Transfer):
    """Landmarks on every subject, estimated from several annotated subjects.

    Attributes
    ----------
    annotated : tuple of str
        The annotated subjects. They keep their own landmarks.
    spreads : mapping of str to (count,) ndarray
        For each other subject, the root-mean-square distance of each landmark's estimates from their median.
    """

    annotated: tuple[str, ...]
    spreads: Mapping[str, Array]

    @property
    def suggested(self) -> tuple[str, ...]:
        """The subjects to annotate next: those whose estimates disagree most. One source gives no spread."""
        names = sorted(self.spreads, key=lambda name: -self.spreads[name].mean()) if len(self.annotated) > 1 else []
        return tuple(names[:_SUGGESTED_COUNT])

    @property
    def title(self) -> str:
        return f"Transfer from {format_truncated_list(self.annotated)}"

    @property
    def findings(self) -> tuple[str, ...]:
        summary = f"Transferred {len(self.points[self.source])} landmarks to {len(self.spreads)} shapes."
        if not self.suggested:
            return (summary,)
        mean_spread = np.mean(list(self.spreads.values()))
        return summary, f"The mean spread is {mean_spread:.3g}. Annotate these next: {', '.join(self.suggested)}."

    def tables(self) -> dict[str, ResultTable]:
        """Return each subject's landmarks by its name, and the spreads as "summary/spread"."""
        rows = [
            (name, number, value)
            for name, values in self.spreads.items()
            for number, value in enumerate(values.tolist(), 1)
        ]
        return super().tables() | {"summary/spread": ResultTable(("name", "landmark", "spread"), tuple(rows))}

    def to_json(self) -> dict[str, object]:
        shapes = {name: table.to_records() for name, table in super().tables().items()}
        spreads = {name: values.tolist() for name, values in self.spreads.items()}
        return {"annotated": list(self.annotated), "shapes": shapes, "spreads": spreads, "notes": list(self.notes)}

    def build_methods_text(self) -> str:
        return (
            f"Landmarks on {len(self.annotated)} shapes were transferred to the others through the model's "
            "correspondence, and the estimates were pooled by their coordinate-wise median."
        )


def transfer_landmarks(study: Study, landmarks: Mapping[str, ArrayLike | str | Path] | str | Path) -> PooledTransfer:
    """Estimate landmarks on every subject from several annotated subjects.

    Parameters
    ----------
    study : Study
        A study whose model is up to date.
    landmarks : mapping, str or Path
        By subject, its landmarks (count, dim) in its own coordinates, or a table of them. Or a directory that holds
        a table `<name>.csv` for each annotated subject. The landmarks must be in the same order on all.

    Returns
    -------
    PooledTransfer
    """
    names, notes = study.result().names, []
    if isinstance(landmarks, str | Path):
        directory = Path(landmarks)
        paths = {path.stem: path for path in sorted(directory.glob("*.csv", case_sensitive=False))}
        landmarks = {name: path for name, path in paths.items() if name in names}
        if not landmarks:
            raise ShapelearnError(f"{directory} has no table that is named after a shape, such as {names[0]}.csv.")
        if len(landmarks) < len(paths):
            notes.append(f"Tables that match no shape of the model: {len(paths) - len(landmarks)}.")
    estimates = {name: transfer_points(study, name, points).points for name, points in landmarks.items()}
    counts = {name: len(points[name]) for name, points in estimates.items()}
    if len(set(counts.values())) != 1:
        listing = format_truncated_list(f"{name} has {count}" for name, count in counts.items())
        raise ShapelearnError(
            f"landmarks must have one count on all the annotated shapes; {listing or 'none has any'}."
        )
    pooled, spreads = {}, {}
    for name in names:
        if name in estimates:
            pooled[name] = estimates[name][name]
            continue
        candidates = np.array([points[name] for points in estimates.values()])
        median = np.median(candidates, axis=0)
        pooled[name] = project_onto_shape(study.inputs[name].shape, median)
        spreads[name] = np.sqrt(((candidates - median) ** 2).sum(axis=2).mean(axis=0))
    annotated = tuple(estimates)
    return PooledTransfer(annotated[0], pooled, annotated=annotated, spreads=spreads, notes=tuple(notes))
