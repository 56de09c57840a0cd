"""Create a study from files, and optionally run it, in one call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from shapelearn.compute.progress import watched_by
from shapelearn.compute.threads import using_threads
from shapelearn.errors import ShapelearnError
from shapelearn.loading.cohort import Cohort
from shapelearn.loading.load import load_cohort, require_usable_majority
from shapelearn.loading.options import InputKeywords, InputOptions
from shapelearn.study.editing.mirroring import MixedChiralityError
from shapelearn.study.methods.registry import get_method, validate_settings
from shapelearn.study.state.settings import Settings, SettingsKeywords
from shapelearn.study.storage.database import check_writable
from shapelearn.study.study import Study

Inputs = str | Path | Sequence[str | Path] | Cohort


class StudyKeywords(SettingsKeywords, InputKeywords, total=False):
    """The fields of `Settings` and of `InputOptions`, as keyword arguments."""


def prepare(
    inputs: Inputs,
    path: str | Path | None = None,
    *,
    overwrite: bool = False,
    show_note: Callable[[str], object] | None = None,
    **options: Unpack[StudyKeywords],
) -> Study:
    """Load shapes into a new study, without running it.

    Parameters
    ----------
    inputs : str, Path, sequence of those, or Cohort
        Files, directories, or shapes that are already loaded.
    path : str or Path, optional
        The study file to write. Without it, the study lasts only as long as the object.
    overwrite : bool
        Whether to replace an existing study at `path`.
    show_note : callable, optional
        Called with each of the cohort's `transient_notes`, which the study does not store.
    **options
        Fields of `Settings` and of `InputOptions`. `seal_holes` and `corresponded` default to False.

    Returns
    -------
    Study

    Raises
    ------
    ChoiceNeeded
        If the input is ambiguous. It names the option that resolves it.
    ShapelearnError
        If an option is invalid, or is a setting that the method would ignore.
    """
    input_names = InputKeywords.__optional_keys__
    input_values: dict[str, Any] = {name: value for name, value in options.items() if name in input_names}
    setting_values: dict[str, Any] = {name: value for name, value in options.items() if name not in input_names}
    settings = Settings(**setting_values)
    # Loading is slow, so errors that do not depend on the shapes are raised first.
    validate_settings(settings)
    if path is not None:
        check_writable(Path(path), overwrite)
    if isinstance(inputs, Cohort):
        cohort = inputs
    else:
        input_options = get_method(settings.method).adapt_input_options(InputOptions(**input_values))
        paths = [inputs] if isinstance(inputs, str | Path) else inputs
        cohort = load_cohort(paths, input_options.apply_batch_defaults())
        requires_domain = "method" in setting_values and get_method(settings.method).uses_domain
        if requires_domain and not input_options.odd_topology and cohort.options.get("odd_topology") == "template":
            cohort = load_cohort(paths, replace(input_options, odd_topology="exclude").apply_batch_defaults())
        require_usable_majority(cohort, input_options)
    if show_note:
        for note in cohort.transient_notes:
            show_note(note)
    study = Study.create(cohort, None, settings)
    # This refuses ignored settings, and restores an explicit method that `create` took for the default.
    study.configure(**setting_values)
    if path is not None:
        study.save_as(path, overwrite)
    return study


def build(
    inputs: Inputs,
    path: str | Path | None = None,
    *,
    threads: int | None = None,
    sides: str | None = None,
    overwrite: bool = False,
    show_note: Callable[[str], object] | None = None,
    **options: Unpack[StudyKeywords],
) -> Study:
    """Load shapes into a new study, and build its model.

    Parameters
    ----------
    inputs : str, Path, sequence of those, or Cohort
        Files, directories, or shapes that are already loaded.
    path : str or Path, optional
        The study file to write. Without it, the study lasts only as long as the object.
    threads : int, optional
        The maximum number of threads.
    sides : str, optional
        How to treat a mix of left and right: "auto", "keep" or "COLUMN=VALUE", as in `Sides.resolve_mirroring`.
    overwrite : bool
        Whether to replace an existing study at `path`, once the new model is finished.
    show_note : callable, optional
        Called with each of the cohort's `transient_notes`, which the study does not store.
    **options
        Fields of `Settings` and of `InputOptions`, as for `prepare`.

    Returns
    -------
    Study

    Raises
    ------
    MixedChiralityError
        If the cohort seems to mix left and right, and `sides` is not given.
    """
    if path is not None:
        check_writable(Path(path), overwrite)
    with using_threads(threads):
        study = prepare(inputs, show_note=show_note, **options)
        if sides:
            study.sides.resolve_mirroring(sides)
        with save_during_run(study, None if path is None else Path(path), overwrite):
            study.run()
    return study


@contextmanager
def save_during_run(study: Study, path: Path | None, overwrite: bool) -> Iterator[None]:
    """Save the temporary `study` as `path`, around a block that runs it.

    An existing file is replaced only once the model is finished. Until then the study is a draft in the same
    directory, which remains if the run is stopped or needs a decision.
    """
    if path is None or not (overwrite and path.exists()):
        if path is not None:
            study.save_as(path)
        yield
        return
    study.check_save_target(path, overwrite)
    candidates = (path.with_stem(f"{path.stem}.new{number if number > 1 else ''}") for number in count(1))
    draft_path = next(candidate for candidate in candidates if not candidate.exists())
    study.save_as(draft_path)
    try:
        yield
        run = study.find_latest_run()
        if run and run.finished:
            with watched_by(None):
                study.save_as(path, overwrite=True)
            draft_path.unlink()
    except BaseException as error:
        if not (study.runs or isinstance(error, MixedChiralityError)) and isinstance(error, ShapelearnError):
            draft_path.unlink()
        elif study.path != path.resolve():
            error.add_note(describe_draft(study, path))
        raise


def describe_draft(study: Study, path: Path) -> str:
    """Return the message for a `study` that was saved as a draft instead of replacing `path`."""
    return f"{path} was not replaced. The new study is {study.path}."
