"""Fit a study's model to new shapes, without changing it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

import numpy as np

from shapelearn.analysis.output import FileWriters, build_table_files
from shapelearn.analysis.result import AnalysisResult, format_count
from shapelearn.analysis.validation import require_variation, validate_mode_count
from shapelearn.compute.cluster import map_shapes_with_progress
from shapelearn.compute.threads import map_with_progress, using_threads
from shapelearn.correspondence.plane_transfer import transfer_planes
from shapelearn.errors import InvalidShapeError, ShapelearnError, format_truncated_list
from shapelearn.formats.particles import write_particles
from shapelearn.loading.cohort import Skipped, Subject
from shapelearn.loading.options import InputKeywords, describe_option_overrides
from shapelearn.model.fitting import fit_model_points
from shapelearn.model.matching import ModelMatcher
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import reflect_points
from shapelearn.shapes.planes import mirror_planes_if
from shapelearn.sparse.fitting import LandmarkDetector
from shapelearn.sparse.group_model import OUTLIER_PRESENCE_RATIO
from shapelearn.sparse.learning import LearnerState
from shapelearn.sparse.piecewise_affine import PiecewiseAffineWarp
from shapelearn.stats.outlier_scores import OutlierScorer, OutlierScores
from shapelearn.stats.reconstruction import compute_fit_distances, reconstruct_points
from shapelearn.stats.tables import FrozenResult, ResultTable, build_coordinate_columns, build_scores_table
from shapelearn.study.build import Inputs
from shapelearn.study.methods.sparse import OUTLIER_REASON, require_sparse_correspondence, to_example
from shapelearn.study.new_shapes import load_compatible_cohort
from shapelearn.study.state.result import Result
from shapelearn.study.state.subject_variants import build_variant_lookup
from shapelearn.study.storage.output_files import list_part_directories
from shapelearn.study.study import Study

POOR_FIT_FRACTION = 0.05
"""A fit is poor if its root-mean-square distance exceeds this fraction of the centroid size."""
_MAX_FOLDED_FRACTION = 0.01
_DISPLAY_TITLES = {"distance": "distance_to_shape", "uncovered": "distance_to_model"}


@dataclass(frozen=True, eq=False)
class Fit(FrozenResult):
    """The fit of a model to one shape. Points and distances are in that shape's own coordinates.

    Attributes
    ----------
    name : str
        The shape's name.
    points : (points, dim) ndarray
        The corresponded points on the shape.
    scores : (modes,) ndarray
        Their scores on the modes that were used.
    reconstruction : (points, dim) ndarray
        The model's instance with those scores.
    distances : (points,) ndarray
        The distance from each point of `reconstruction` to the shape.
    distance : float
        The root mean square of `distances`.
    uncovered : float
        The root-mean-square distance from the shape to `reconstruction`.
    unusualness : OutlierScores
        The Mahalanobis distance and the residual, with their percentiles among the training shapes.
    warnings : tuple of str
        Problems in loading or fitting the shape.
    present : (points,) ndarray of bool, or None
        For a sparse model, False where a landmark was not detected and is imputed.
    example : Shape or None
        For a sparse model, the image or point set that was fitted.
    """

    name: str
    points: Array
    scores: Array
    reconstruction: Array
    distances: Array
    distance: float
    uncovered: float
    unusualness: OutlierScores
    warnings: tuple[str, ...] = ()
    present: Array | None = None
    example: Shape | None = None

    def to_record(self) -> dict[str, object]:
        """Return the shape's row of ``fits.csv``, by column title."""
        return {
            "name": self.name,
            "distance": self.distance,
            "uncovered": self.uncovered,
            "mahalanobis": self.unusualness.mahalanobis,
            "mahalanobis_percentile": self.unusualness.mahalanobis_percentile,
            "residual": self.unusualness.residual,
            "residual_percentile": self.unusualness.residual_percentile,
        }

    def build_distance_table(self) -> ResultTable:
        """Return the points of `reconstruction` with their `distances`."""
        columns = build_coordinate_columns(self.reconstruction) | {"distance": self.distances}
        if self.present is not None:
            columns["found"] = self.present.astype(int)
        return ResultTable.from_columns(columns)


@dataclass(frozen=True, eq=False)
class Fits(AnalysisResult):
    """The fits of a model to several shapes.

    Attributes
    ----------
    fits : tuple of Fit
        One for each shape that could be fitted.
    cells : (cells, dim) ndarray
        The segments or triangles that join each fit's points.
    skipped : tuple of Skipped
        The inputs that could not be loaded or fitted, with the reasons.
    deviations : (modes,) ndarray
        The standard deviation of each mode that was used.
    parts : tuple of str
        The names of the parts, if the shapes have several.
    """

    fits: tuple[Fit, ...]
    cells: Array
    skipped: tuple[Skipped, ...]
    deviations: Array
    parts: tuple[str, ...] = ()

    @property
    def scores(self) -> Array:
        """(shapes, modes), in the data's units."""
        return np.array([shape_fit.scores for shape_fit in self.fits])

    @property
    def standard_scores(self) -> Array:
        """(shapes, modes), in standard deviations."""
        return np.asarray(self.scores / self.deviations)

    @property
    def title(self) -> str:
        return "New shapes"

    @property
    def label(self) -> str:
        return f"Fits to {format_count(len(self.fits), 'shape')}"

    @property
    def findings(self) -> tuple[str, ...]:
        return (
            f"The model was fitted to {format_count(len(self.fits), 'shape')} without being changed. Distances are "
            "root mean squares, from the fitted model to the shape and from the shape to the model. Percentiles are "
            "ranks among held-out training shapes, and are not p-values.",
        )

    def build_summary_table(self) -> ResultTable:
        """Return each shape's distances and outlier scores."""
        return ResultTable.from_records([shape_fit.to_record() for shape_fit in self.fits])

    def build_summary_tables(self) -> dict[str, ResultTable]:
        table = self.build_summary_table()
        return {"Fits": replace(table, header=tuple(_DISPLAY_TITLES.get(key, key) for key in table.header))}

    def build_report_tables(self) -> dict[str, ResultTable]:
        """Return `tables` without the distance maps, which would make a report too large."""
        names = [shape_fit.name for shape_fit in self.fits]
        return {
            "fits": self.build_summary_table(),
            "scores": build_scores_table(names, self.scores),
            "standard_scores": build_scores_table(names, self.standard_scores),
        }

    def tables(self) -> dict[str, ResultTable]:
        """Return the summary, the scores, and each shape's distance map."""
        distance_tables = {f"distances/{shape_fit.name}": shape_fit.build_distance_table() for shape_fit in self.fits}
        return self.build_report_tables() | distance_tables

    def to_json(self) -> dict[str, object]:
        return {"fits": [shape_fit.to_record() for shape_fit in self.fits], "notes": list(self.notes)}

    def build_methods_text(self) -> str:
        matching = "closest-point matching" if len(self.cells) else "landmark detection"
        return (
            f"The model was fitted to {format_count(len(self.fits), 'new shape')} by {matching}, and each was "
            f"reconstructed from {format_count(len(self.deviations), 'mode')}. The Mahalanobis distance in the modes "
            "that explain 95% of the variance, and the residual of those modes, were ranked among those of held-out "
            "training shapes."
        )

    def build_files(self) -> FileWriters:
        """Return writers of each shape's particles and of `tables`."""
        particle_files: FileWriters = {
            f"{directory}{shape_fit.name}.particles": partial(write_particles, points=shape_fit.points[point_slice])
            for directory, point_slice, _ in list_part_directories(self.parts, self.cells)
            for shape_fit in self.fits
        }
        return particle_files | build_table_files(self.tables())


def format_skipped_notes(skipped: Sequence[Skipped]) -> list[str]:
    """Return a note with the source and the reason of each of `skipped`."""
    return [f"Skipped {entry.source}: {entry.reason}" for entry in skipped]


def _resolve_mode_count(result: Result, modes: int | None) -> int:
    validate_mode_count(modes)
    return modes or len(result.model.modes)


class Fitter:
    """Fits one model of outlines or surfaces to any number of shapes.

    Parameters
    ----------
    result : Result
        The model, with its training shapes.
    modes : int, optional
        The number of leading modes to use. By default, all.
    """

    @using_threads(None)
    def __init__(self, result: Result, modes: int | None = None) -> None:
        if not result.has_cells:
            raise ShapelearnError("A model of the sparse method needs its study to be fitted. Use `fit`.")
        self._mode_count = _resolve_mode_count(result, modes)
        require_variation(result)
        self._model, self._matcher = result.model, ModelMatcher(result.model.truncate(self._mode_count))
        self._layout, self._has_common_orientation = result.layout, result.run.shares_orientation
        self._scorer = OutlierScorer(result.model, result.scores)

    @using_threads(None)
    def fit(self, name: str, shape: Shape, mirror: bool = False) -> Fit:
        """Fit the model to one shape.

        Parameters
        ----------
        name : str
            The name to give the fit.
        shape : Shape
            A complete shape, in any pose.
        mirror : bool
            Fit the shape's mirror image, and mirror the resulting points back.

        Returns
        -------
        Fit
        """
        shape = shape.make_mirror_image() if mirror else shape
        prefer_stored = self._has_common_orientation and not mirror
        fitted = fit_model_points(self._matcher, shape, prefer_stored, has_relative_pose=not self._layout)
        instance = reconstruct_points(self._model, fitted.points, self._mode_count, self._layout)
        distances, to_shape, to_model = compute_fit_distances(self._model, instance.points, shape)
        warnings = []
        if max(to_shape, to_model) * instance.scale > POOR_FIT_FRACTION * self._matcher.radius:
            warnings.append("the model fits it poorly; check its side, its units, and that it is complete")
        if fitted.folded_fraction > _MAX_FOLDED_FRACTION:
            warnings.append(f"{fitted.folded_fraction:.0%} of the triangles between its points are inverted")
        return Fit(
            name,
            reflect_points(fitted.points) if mirror else fitted.points,
            instance.scores[: self._mode_count],
            reflect_points(instance.points) if mirror else instance.points,
            distances,
            to_shape,
            to_model,
            self._scorer.score_shape(instance.aligned, instance.scores),
            tuple(warnings),
        )


class _SparseFitter:
    """Fits a sparse model to images or point sets. Distances are between detected and reconstructed landmarks."""

    def __init__(self, study: Study, result: Result, modes: int | None) -> None:
        require_variation(result)
        self._model, self._mode_count = result.model, _resolve_mode_count(result, modes)
        correspondence, config = require_sparse_correspondence(result), result.run.plan
        state = LearnerState.from_arrays(list(correspondence.state))
        self._detector = LandmarkDetector(study.sparse.get_examples(config), state, bool(config.region), config.seed)
        self._scorer = OutlierScorer(result.model, result.scores)
        self._median_presence = np.median(correspondence.present.mean(axis=1))
        self._learnt_count = result.points.shape[1] - len(config.landmarks)
        reference = correspondence.reference_index
        warp = PiecewiseAffineWarp(correspondence.all_points[reference])
        self._map_manual_landmarks = warp.build_mapper(result.points[reference, self._learnt_count :])

    def fit_example(self, name: str, shape: Shape, mirror: bool) -> Fit:
        detected = self._detector.detect_landmarks(to_example(shape.make_mirror_image() if mirror else shape))
        if detected.present.mean() < OUTLIER_PRESENCE_RATIO * self._median_presence:
            raise InvalidShapeError(OUTLIER_REASON)
        points = np.vstack([detected.points[: self._learnt_count], self._map_manual_landmarks(detected.points)])
        present = np.r_[detected.present[: self._learnt_count], np.zeros(len(points) - self._learnt_count, bool)]
        instance = reconstruct_points(self._model, points, self._mode_count)
        distances = np.linalg.norm(instance.points - points, axis=1)
        distance = float(np.sqrt(np.mean((distances[present] if present.any() else distances) ** 2)))
        return Fit(
            name,
            reflect_points(points) if mirror else points,
            instance.scores[: self._mode_count],
            reflect_points(instance.points) if mirror else instance.points,
            distances,
            distance,
            distance,
            self._scorer.score_shape(instance.aligned, instance.scores),
            present=present,
            example=shape,
        )


def _cut_like_reference(study: Study, result: Result, subjects: Sequence[Subject], mirror: bool) -> Sequence[Subject]:
    """Return `subjects`, cut by the planes of the model's reference shape."""
    variant = build_variant_lookup(result.run.plan)(result.run.reference)
    if not variant.planes:
        return subjects
    shapes = [subject.shape.make_mirror_image() if mirror else subject.shape for subject in subjects]
    planes_by_subject = transfer_planes(
        study.preprocessing.get_variant(variant._replace(planes=())).shape,
        study.preprocessing.get_variant(variant).shape,
        mirror_planes_if(variant.planes, variant.mirrored),
        shapes,
    )
    return [
        subject.cut_by_planes(mirror_planes_if(planes, mirror))
        for subject, planes in zip(subjects, planes_by_subject, strict=True)
    ]


def _fit_subject(fit_shape: Callable[[str, Shape, bool], Fit], mirror: bool, subject: Subject) -> Fit | Skipped:
    try:
        shape_fit = fit_shape(subject.name, subject.shape, mirror)
    except InvalidShapeError as error:
        return Skipped.from_error(subject.name, subject.source or subject.name, error)
    return replace(shape_fit, warnings=(*subject.warnings, *map(str, subject.repairs), *shape_fit.warnings))


@using_threads(None)
def fit(
    study: Study,
    inputs: Inputs,
    *,
    result: Result | None = None,
    modes: int | None = None,
    mirror: bool = False,
    **options: Unpack[InputKeywords],
) -> Fits:
    """Fit a model to new shapes in any pose, without changing it.

    Parameters
    ----------
    study : Study
        The study of the model.
    inputs : str, Path, sequence of them, or Cohort
        Files or directories of shapes of the study's kind.
    result : Result, optional
        The model to fit. By default, the study's current model.
    modes : int, optional
        The number of leading modes to use. By default, all.
    mirror : bool
        Fit mirror images, for shapes of the other side. The results are still in each shape's own coordinates.
    **options
        Fields of `InputOptions`, which override those that the study was loaded with.

    Returns
    -------
    Fits
    """
    result = result or study.result()
    # Built before loading, so that an invalid request fails early.
    fitter = Fitter(result, modes) if result.has_cells else None
    cohort = load_compatible_cohort(study, inputs, **options)
    subjects = _cut_like_reference(study, result, cohort.subjects, mirror)
    if fitter:
        outcomes = map_shapes_with_progress("Fitting", partial(_fit_subject, fitter.fit, mirror), subjects)
    else:
        fit_example = _SparseFitter(study, result, modes).fit_example
        outcomes = map_with_progress("Fitting", partial(_fit_subject, fit_example, mirror), subjects)
    fits = tuple(outcome for outcome in outcomes if isinstance(outcome, Fit))
    skipped = (*cohort.skipped, *(outcome for outcome in outcomes if isinstance(outcome, Skipped)))
    skipped_notes = format_skipped_notes(skipped)
    if not fits:
        raise ShapelearnError("Nothing could be fitted.\n  " + format_truncated_list(skipped_notes, "\n  "))
    notes = (
        *describe_option_overrides(study.input_options, cohort.options),
        *skipped_notes,
        *(f"Check {shape_fit.name}: {warning}" for shape_fit in fits for warning in shape_fit.warnings),
    )
    cells = result.model.cells[:, ::-1].copy() if mirror else result.model.cells
    return Fits(fits, cells, skipped, result.model.deviations[:modes], study.parts, notes=notes)
