"""Prepare one source as one subject."""

from dataclasses import dataclass, replace

from shapelearn.errors import ChoiceNeeded, InvalidShapeError
from shapelearn.formats.registry import read_link
from shapelearn.loading.cohort import Skipped, Subject
from shapelearn.loading.decimation import decimate_dense_surface
from shapelearn.loading.options import InputOptions
from shapelearn.loading.slice_directories import apply_voxel_spacing
from shapelearn.loading.sources import SubjectSource
from shapelearn.preparation.features import TopologicalFeature
from shapelearn.preparation.meshes import build_surface_from_mesh
from shapelearn.preparation.outlines import build_outline_from_trace
from shapelearn.preparation.piece_pairs import PiecePair
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.preparation.result import PreparedShape
from shapelearn.preparation.slivers import remove_slivers
from shapelearn.preparation.stacks import build_surface_from_contours
from shapelearn.shapes import Curve, Shape, Surface
from shapelearn.shapes.file_contents import Contours, DeferredShape, LabelVolume, Mesh


@dataclass(frozen=True)
class PreparedSource:
    """A source's result, and the features of `PreparedShape` that the cohort-wide decisions need."""

    result: Subject | Skipped
    removed_features: tuple[TopologicalFeature, ...] = ()
    piece_pair: PiecePair | None = None


def prepare_source(options: InputOptions, source: SubjectSource, repair_options: RepairOptions) -> PreparedSource:
    """Return the subject that `source` gives under `repair_options`, or the reason why it is skipped."""
    try:
        return _build_subject(
            source, options, replace(repair_options, component=source.side or repair_options.component)
        )
    except InvalidShapeError as error:
        return PreparedSource(Skipped.from_error(source.name, source.location, error))
    except MemoryError:
        return PreparedSource(Skipped(source.name, source.location, "it needs more memory than is available"))
    except ChoiceNeeded as question:
        raise ChoiceNeeded(f"{source.location}: {question.question}", question.option, question.choices) from None


def _build_subject(source: SubjectSource, options: InputOptions, repair_options: RepairOptions) -> PreparedSource:
    prepared: PreparedShape[Shape]
    scale, scan = source.scale or 1.0, None
    units = "scaled" if source.scale and source.units != "mm" else ""
    match source.contents:
        case Curve() as trace:
            prepared = build_outline_from_trace(
                Curve(trace.points * scale, closed=False), bool(options.closed), source.closed
            )
        case PreparedShape() as prepared:
            prepared = _apply_scale((prepared.second_piece if repair_options.piece_rank else None) or prepared, scale)
        case Contours() as contours:
            factors = [scale, scale, 1 if source.is_planar else scale]
            prepared = build_surface_from_contours(
                [loop * factors for loop in contours.loops], repair_options, source.space
            )
        case DeferredShape() as link:
            prepared, source = _prepare_linked_file(link, source, options, repair_options)
            prepared = _apply_scale(prepared, source.scale or 1.0)
            if isinstance(prepared.shape, Surface) and (decimated := decimate_dense_surface(prepared.shape)):
                prepared, scan = replace(prepared, shape=decimated), Mesh(prepared.shape.points, prepared.shape.cells)
        case InvalidShapeError() as error:
            return PreparedSource(Skipped.from_error(source.name, source.location, error))
        case _:
            raise AssertionError("Particles must be connected before they are prepared.")
    subject = Subject(
        source.name,
        prepared.shape,
        source.location,
        prepared.repairs,
        source.warnings + prepared.warnings,
        prepared.contours,
        source.space,
        units or source.units,
        source.scale,
        scan,
        image_height=source.image_height,
    )
    return PreparedSource(subject, prepared.removed_features, prepared.piece_pair)


def _apply_scale(prepared: PreparedShape[Shape], scale: float) -> PreparedShape[Shape]:
    if scale == 1:
        return prepared
    repairs = tuple(replace(repair, distance=scale * repair.distance) for repair in prepared.repairs)
    pair = prepared.piece_pair and replace(prepared.piece_pair, centres=scale * prepared.piece_pair.centres)
    return replace(
        prepared, shape=prepared.shape.replace_points(scale * prepared.shape.points), repairs=repairs, piece_pair=pair
    )


def _prepare_linked_file(
    link: DeferredShape, source: SubjectSource, options: InputOptions, repair_options: RepairOptions
) -> tuple[PreparedShape[Shape], SubjectSource]:
    """Return the prepared surface of `link`, and `source` with the axes and units that its file states."""
    contents = read_link(link)
    if isinstance(contents, Mesh):
        space, warnings = getattr(contents, "space", ""), getattr(contents, "warnings", ())
        prepared = _prepare_mesh(contents, repair_options, space)
        if (factor := getattr(contents, "millimetres_per_unit", None)) and not source.scale:
            source = replace(source, units="mm", scale=None if factor == 1 else factor)
        return replace(prepared, warnings=warnings), replace(source, space=space)
    assert isinstance(contents, LabelVolume)
    # Only volumes need scipy.ndimage, which is slow to import.
    from shapelearn.preparation.labels import build_surface_from_labels

    contents = apply_voxel_spacing(contents, options)
    prepared = build_surface_from_labels(contents, (link.label,) if link.label else options.labels, repair_options)
    return prepared, replace(source, space=contents.space, units=contents.units)


def _prepare_mesh(mesh: Mesh, repair_options: RepairOptions, space: str) -> PreparedShape[Shape]:
    if repair_options.keeps_topology:
        from shapelearn.preparation.point_sets import make_point_set

        return make_point_set(mesh, repair_options, space)
    repaired = build_surface_from_mesh(mesh, repair_options, space)
    cleaned = remove_slivers(repaired.shape)
    return replace(repaired, shape=cleaned.shape, repairs=repaired.repairs + cleaned.repairs)
