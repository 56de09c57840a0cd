"""Find the images, volumes or point sets among the inputs, and distinguish them from masks, outlines and surfaces."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shapelearn.compute.progress import iterate_with_progress
from shapelearn.errors import ChoiceNeeded, InvalidShapeError, format_truncated_list
from shapelearn.formats import dicom_images
from shapelearn.formats.registry import FormatPriority, has_dicom_suffix, read_file, read_photograph
from shapelearn.formats.validation import NoFacesError
from shapelearn.loading.discovery import InputFile, find_dicom_candidates, find_files
from shapelearn.loading.options import InputOptions
from shapelearn.loading.slice_directories import get_finite_points
from shapelearn.loading.sources import catch_invalid_shape
from shapelearn.preparation.slices import group_by_slice, is_flat
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import (
    MAX_LABEL_COUNT,
    LabelVolume,
    Mesh,
    MeshWithMetadata,
    Particles,
    PointTable,
    RasterImage,
    Records,
    Trace,
)
from shapelearn.shapes.point_set import MIN_POINT_SET_SIZE

_logger = logging.getLogger(__name__)

_VOTE_COUNT = 3
_MIN_SLICE_COUNT = 4
_MIN_CLOUD_POINT_COUNT = 100


@dataclass(frozen=True)
class UnsegmentedInput:
    """One example: a file, or the slices of a DICOM series, which is named after its directory."""

    file: InputFile
    family: str
    """One of picture, volume, mesh, points and other."""
    is_dicom: bool = False
    slices: tuple[Path, ...] = ()
    header: dicom_images.DicomHeader | None = None

    @property
    def path(self) -> Path:
        return self.file.path.parent if self.slices else self.file.path

    @property
    def location(self) -> str:
        return self.path.name if self.path == self.file.root else self.path.relative_to(self.file.root).as_posix()

    def read_contents(self) -> RasterImage | LabelVolume | Mesh:
        """Read the image, volume or mesh. Points without faces are returned as a mesh with no faces."""
        if self.slices:
            return dicom_images.read_series(self.slices)
        try:
            if self.family == "picture" and not self.is_dicom:
                contents = read_photograph(self.path)
            else:
                contents = read_file(self.path, dicom_images.read_image if self.is_dicom else None)
        except NoFacesError as error:
            contents = PointTable(error.points)
        if isinstance(contents, Records) and len(contents.records) == 1:
            parts = list(contents.records[0].parts.values())
            if len(parts) == 1 and isinstance(parts[0], Trace | Particles):
                contents = PointTable(parts[0].points)
        if isinstance(contents, PointTable):
            points, faces = get_finite_points(contents), np.empty((0, 3), np.int32)
            return MeshWithMetadata(points, faces, millimetres_per_unit=contents.millimetres_per_unit)
        if not isinstance(contents, RasterImage | LabelVolume | Mesh):
            raise InvalidShapeError("it does not hold one image, mesh or set of points")
        return contents


@dataclass(frozen=True)
class UnsegmentedListing:
    entries: list[UnsegmentedInput]
    ignored_paths: list[Path]
    notes: tuple[str, ...] = ()


def find_unsegmented_inputs(inputs: Sequence[str | Path], options: InputOptions) -> UnsegmentedListing | None:
    """Return the examples for the sparse method, or None if `inputs` are outlines or surfaces."""
    is_requested = options.unsegmented
    if is_requested is False or (not is_requested and options.has_shape_options):
        return None
    files, ignored_paths = find_files(inputs, options.pattern)
    entries, notes = _drop_auxiliary_images(
        _build_entries(files, ignored_paths, is_recursive=not files and options.pattern is None)
    )
    if not (counts := Counter(entry.family for entry in entries)):
        return None
    # Tables that accompany images or meshes are metadata, unless they are tracings, which take precedence.
    family = max(counts, key=lambda name: (name not in ("points", "other"), counts[name]))
    selected = [entry for entry in entries if entry.family == family]
    has_tracings = family == "picture" and (counts["mesh"] or counts["volume"] or 2 * counts["points"] > len(selected))
    if family == "other" or not (
        is_requested or (not has_tracings and not counts["other"] and _is_mostly_unsegmented(selected))
    ):
        return None
    used_paths = {
        path for entry in selected for path in (entry.path, entry.file.path, *entry.slices, *entry.path.parents)
    }
    return UnsegmentedListing(
        selected, [path for path in (*(file.path for file in files), *ignored_paths) if path not in used_paths], notes
    )


def _build_entries(files: list[InputFile], ignored_paths: list[Path], is_recursive: bool) -> list[UnsegmentedInput]:
    entries, series = [], defaultdict(list)
    for file in [*files, *find_dicom_candidates(ignored_paths, is_recursive)]:
        has_format, is_named_as_dicom = file.format is not None, has_dicom_suffix(file.path)
        header = dicom_images.read_header(file.path) if not has_format or is_named_as_dicom else None
        if header and header.is_image:
            entry = UnsegmentedInput(file, "volume" if header.is_multi_frame else "picture", True, header=header)
            series[file.path.parent, (not header.is_multi_frame and header.series) or file.path].append(entry)
        elif file.is_nested or not has_format:
            continue
        elif is_named_as_dicom:
            entries.append(
                UnsegmentedInput(file, "other" if header and header.has_structures else "picture", is_dicom=True)
            )
        elif file.priority != FormatPriority.LANDMARKS:
            entries.append(UnsegmentedInput(file, _get_family(file)))
    for images in series.values():
        if len(images) >= _MIN_SLICE_COUNT:
            entries.append(replace(images[0], family="volume", slices=tuple(image.file.path for image in images)))
        else:
            entries += images
    return entries


def _drop_auxiliary_images(entries: list[UnsegmentedInput]) -> tuple[list[UnsegmentedInput], tuple[str, ...]]:
    """Remove the localizers, and the single images of subjects that have a DICOM volume. Also return the notes."""
    scans = [entry for entry in entries if entry.header and not entry.header.is_auxiliary]
    volumes = [entry for entry in scans if entry.family == "volume"]
    subjects_with_volume = {key for entry in volumes for key in _get_subject_keys(entry)}

    def is_auxiliary(entry: UnsegmentedInput) -> bool:
        if not scans or entry.header is None or (entry.file.is_explicit and not volumes):
            return False
        has_volume = not subjects_with_volume.isdisjoint(_get_subject_keys(entry))
        return entry.header.is_auxiliary or (entry.family == "picture" and has_volume)

    retained = [entry for entry in entries if not is_auxiliary(entry)]
    notes = []
    if file_count := sum(len(entry.slices) or 1 for entry in entries if is_auxiliary(entry)):
        notes.append(f"Ignored {file_count} DICOM files that accompany the scans, such as localizers.")
    studies = Counter(entry.header.study for entry in volumes if entry.header and entry.header.study)
    if repeats := [entry.location for entry in volumes if entry.header and studies[entry.header.study] > 1]:
        notes.append(
            "Several DICOM volumes are of one examination, and each is modelled as a subject: "
            f"{format_truncated_list(repeats)}. Select one series for each subject with a file pattern."
        )
    return retained, tuple(notes)


def _get_subject_keys(entry: UnsegmentedInput) -> set[str | Path]:
    """Return what one subject's DICOM files share: the study's UID, and the subdirectory of the input."""
    directories = entry.file.path.relative_to(entry.file.root).parts[:-1]
    keys: set[str | Path] = {entry.file.root / directories[0]} if directories else set()
    return keys | {entry.header.study} if entry.header and entry.header.study else keys


def _get_family(file: InputFile) -> str:
    if file.content_type is PointTable or (file.format and file.format.may_be_point_cloud):
        return "points"
    return {RasterImage: "picture", LabelVolume: "volume", Mesh: "mesh"}.get(file.content_type or Records, "other")


def _is_mostly_unsegmented(entries: list[UnsegmentedInput]) -> bool:
    """Return the majority vote of a few evenly spaced `entries`. Blank and unreadable ones do not vote."""
    votes: list[bool] = []
    stride = max(len(entries) // _VOTE_COUNT, 1)
    for entry in iterate_with_progress("Reading files", [*entries[::stride], *entries[1::stride]][: 2 * _VOTE_COUNT]):
        if entry.is_dicom:
            return True
        if (vote := _is_unsegmented(entry)) is not None:
            votes.append(vote)
        # One mesh or label volume is decisive, which avoids reading more of the common inputs twice.
        if (
            votes in ([True, True], [False, False])
            or len(votes) == _VOTE_COUNT
            or (votes == [False] and entry.family in ("mesh", "volume"))
        ):
            break
    return 2 * sum(votes) > len(votes)


def _is_unsegmented(entry: UnsegmentedInput) -> bool | None:
    """Return whether `entry` is a photograph, scan or point cloud, or None if it is blank or unreadable."""
    if entry.file.format and entry.file.format.is_corresponded:
        return False
    try:
        contents = read_file(entry.path) if entry.family == "picture" else entry.read_contents()
    except (InvalidShapeError, ChoiceNeeded) as error:
        _logger.debug("%s does not vote on the kind of input: %s", entry.path, error.message)
        return None
    if isinstance(contents, RasterImage):
        return _is_photograph(contents.pixels if contents.opacity is None else contents.opacity)
    if isinstance(contents, LabelVolume):
        return _is_scan(contents.voxels)
    assert isinstance(contents, Mesh)
    points = contents.vertices
    if len(contents.faces) or len(points) < (MIN_POINT_SET_SIZE if entry.family == "mesh" else _MIN_CLOUD_POINT_COUNT):
        return False if len(contents.faces) or entry.family == "points" else None
    return entry.family == "mesh" or not (
        is_flat(points) or isinstance(catch_invalid_shape(lambda: group_by_slice(points)), list)
    )


def _is_photograph(pixels: Array) -> bool | None:
    from shapelearn.preparation.silhouettes import build_outline_from_image

    if (level_count := len(np.unique(pixels))) <= MAX_LABEL_COUNT:
        return None if level_count < 2 else False
    try:
        return isinstance(
            catch_invalid_shape(lambda: build_outline_from_image(pixels, None, "largest")), InvalidShapeError
        )
    except ChoiceNeeded:
        return False


def _is_scan(voxels: Array) -> bool | None:
    """Return whether most neighbouring foreground `voxels` differ, unlike labels, or None if all are equal."""
    axis = int(np.argmax(voxels.strides))
    values = np.moveaxis(voxels, axis, 0)[:: 1 + voxels.size // 2**21].ravel("K")
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= MAX_LABEL_COUNT:
        return None if len(levels) < 2 else False
    values = values[values != levels[counts.argmax()]]
    return bool(np.count_nonzero(np.diff(values)) > 0.5 * len(values))
