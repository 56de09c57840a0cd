"""Generate the sample cohorts."""

from shapelearn import samples
from shapelearn.compute.threads import map_with_progress, using_threads
from shapelearn.errors import InvalidParameterError
from shapelearn.loading.cohort import Cohort, Subject
from shapelearn.samples.catalog import SAMPLES
from shapelearn.shapes.arrays import Array


@using_threads(None)
def sample_cohort(name: str, count: int | None = None, seed: int = 0) -> Cohort:
    """Generate a sample cohort.

    Parameters
    ----------
    name : {"bumps", "hands", "organs", "knees", "clouds"}
        The sample to generate.
    count : int, optional
        The number of subjects. The default depends on the sample.
    seed : int, optional
        The seed of the random number generator.

    Returns
    -------
    Cohort
        The generated subjects.
    """
    if name not in SAMPLES:
        raise InvalidParameterError("name", name, expected=f"one of the samples {', '.join(SAMPLES)}")
    if count is not None and count < 1:
        raise InvalidParameterError("count", count, expected="at least 1")
    generate = getattr(samples, name)
    shapes = generate(seed=seed) if count is None else generate(count, seed)
    if name == "organs":
        subjects = tuple(map_with_progress("Making surfaces", _build_stack_subject, shapes.items()))
    elif name in ("knees", "clouds"):
        subjects = tuple(Subject(subject_name, shape) for subject_name, (shape, _) in shapes.items())
    else:
        subjects = tuple(Subject(*item) for item in shapes.items())
    return Cohort(subjects, notes=(f"Generated sample. {SAMPLES[name]}.",))


def _build_stack_subject(item: tuple[str, list[Array]]) -> Subject:
    from shapelearn.preparation.stacks import build_surface_from_contours

    name, contours = item
    prepared = build_surface_from_contours(contours)
    return Subject(name, prepared.shape, "", prepared.repairs, prepared.warnings, prepared.contours)
