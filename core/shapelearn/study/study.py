"""A study: shapes, the user's choices about them, and the models built from them, in one file."""

import logging
import shutil
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Unpack

from shapelearn.compute.cache import LastValueCache
from shapelearn.compute.progress import report_progress
from shapelearn.compute.threads import using_threads
from shapelearn.domains.base import Sampling
from shapelearn.errors import Remedy, ShapelearnError
from shapelearn.loading.cohort import Cohort, Skipped, Subject, combine_part_kinds, have_common_unit
from shapelearn.shapes import Image, PointSet, Surface
from shapelearn.shapes.cells import has_same_cells
from shapelearn.study.editing.columns import Columns
from shapelearn.study.editing.cuts import Cuts
from shapelearn.study.editing.editor import Editor
from shapelearn.study.editing.landmarks import Landmarks
from shapelearn.study.editing.mirroring import MixedChiralityError, Sides
from shapelearn.study.editing.screening import Defect, find_defects, find_dominant_spikes
from shapelearn.study.methods.dense import can_start_from, resolve_start_sampling
from shapelearn.study.methods.problem import CorrespondenceProblem, PreprocessingCache
from shapelearn.study.methods.registry import (
    InputProfile,
    Method,
    apply_default_method,
    get_method,
    list_supported_methods,
    update_settings,
    validate_settings,
)
from shapelearn.study.methods.runner import RunObserver
from shapelearn.study.methods.sparse import SparseTools
from shapelearn.study.state.result import Result
from shapelearn.study.state.run import UNSAVED_RUN_NUMBER, Correspondence, Run
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.state.settings import START_NAMES, Settings, SettingsKeywords
from shapelearn.study.state.study_state import StudyState
from shapelearn.study.storage.output_files import write_files_atomically
from shapelearn.study.storage.schema import PART_TYPES
from shapelearn.study.storage.store import Store

_logger = logging.getLogger(__name__)


class Study:
    """Shapes, the user's choices about them, and the models built from them.

    Create one with `prepare` or `build`, or use `Study.open`. Every edit and every result is written to the file at
    once. One thread may edit while one other computes; a computation uses the choices that held when it began.

    Attributes
    ----------
    names : tuple of str
        Every subject, included or not.
    parts : tuple of str
        The names of the parts, if there are several.
    kind : str
        The kind of shape, for display.
    dim : int
        2 or 3.
    has_surfaces, has_images, is_unsegmented : bool
        Whether the shapes are surfaces; images or volumes; and images, volumes or point sets.
    notes : tuple of str
        What was inferred when the shapes were loaded.
    corresponded : bool
        Whether the shapes came with a correspondence, which the method "given" uses.
    sizes_comparable : bool
        False if the shapes are in different units, or only some have a scale.
    input_options : dict
        The fields of `InputOptions` that defined the first shapes. They are the defaults for new shapes.
    runs : tuple of Run
        Every run, current or stale, in order of number.
    editor : Editor
        The undo history.
    landmarks : Landmarks
    columns : Columns
    sides : Sides
    cuts : Cuts
    sparse : SparseTools
    """

    def __init__(self, store: Store, subjects: tuple[Subject, ...] | None = None) -> None:
        self._store = store
        self._config_cache = LastValueCache[RunConfig]()
        self._result_cache = LastValueCache[Result]()
        self._load_input_metadata(subjects)
        self.runs = tuple(store.read_runs())
        self.editor = Editor(store.read_state(), self.names, store)
        self.landmarks = Landmarks(self, self.editor)
        self.columns = Columns(self.editor)
        self.sides = Sides(self, self.editor)
        self.cuts = Cuts(self, self.editor)
        self.sparse = SparseTools(self, self.editor)

    def _load_input_metadata(self, subjects: tuple[Subject, ...] | None) -> None:
        """Read what the store holds about the subjects, and discard the caches. None defers reading the shapes."""
        metadata, self.names = self._store.read_input_metadata(), self._store.read_names()
        self.preprocessing = PreprocessingCache(self._store, subjects)
        part_kinds = self._store.read_part_kinds(self.names[0])
        part_type = PART_TYPES[next(iter(part_kinds.values()))]
        self.parts = tuple(filter(None, part_kinds))
        self.kind = combine_part_kinds(list(part_kinds.values()))
        self.dim = part_type.dim
        self.has_surfaces = part_type.shape_class is Surface
        self.has_images = part_type.shape_class is Image
        self.is_unsegmented = issubclass(part_type.shape_class, Image | PointSet)
        self.notes = metadata.notes
        self.corresponded = metadata.corresponded
        self.sizes_comparable = metadata.sizes_comparable
        self.input_options: dict[str, Any] = dict(metadata.options)
        self.point_order = metadata.point_order
        self._skipped_inputs = metadata.skipped
        self._config_cache.clear()
        self._result_cache.clear()

    @classmethod
    def create(
        cls, cohort: Cohort, path: str | Path | None = None, settings: Settings | None = None, overwrite: bool = False
    ) -> Study:
        """Create a study of a cohort.

        Parameters
        ----------
        cohort : Cohort
        path : str or Path, optional
            The file to write. Without it, the study lasts only as long as the object, unless `save_as` is called.
        settings : Settings, optional
        overwrite : bool
            Whether to replace an existing study at `path`.

        Returns
        -------
        Study
        """
        profile = InputProfile(cohort.subjects[0].shape, cohort.corresponded, cohort.sizes_comparable)
        settings = apply_default_method(settings or Settings(), profile)
        validate_settings(settings, profile)
        state = StudyState(settings, columns=cohort.columns)
        temporary_directory = None
        if path is None:
            temporary_directory = mkdtemp()
            path = Path(temporary_directory, "untitled.shapelearn")
        study = cls(Store.create(Path(path), cohort, state, overwrite), cohort.subjects)
        if temporary_directory:
            weakref.finalize(study, shutil.rmtree, temporary_directory, ignore_errors=True)
        study.screen_subjects(study.names)
        study.editor.clear_history()
        if study.method.uses_input_points:
            try:
                study.run()
            except MixedChiralityError as error:
                # `result` raises it again, once the caller has a study in which to resolve it.
                _logger.info("The model is deferred: %s", error.message)
        return study

    @classmethod
    def open(cls, path: str | Path) -> Study:
        """Open the study file at `path`. Shapes and results are read when they are first used."""
        return cls(Store(Path(path)))

    @property
    def path(self) -> Path:
        """The study's file."""
        return self._store.path

    def save_as(self, path: str | Path, overwrite: bool = False) -> None:
        """Copy the study to `path`, and use that file from now on. `overwrite` allows replacing another study."""
        if Path(path).resolve() != self.path:
            with self.editor.lock:
                self._store.move_to_copy(Path(path), overwrite)

    def check_save_target(self, path: Path, overwrite: bool) -> None:
        """Raise `ShapelearnError` if `save_as` would refuse `path` because it is an input or not a study."""
        self._store.check_copy_target(path, overwrite)

    def record_inputs(self, fingerprints: frozenset[str] = frozenset()) -> None:
        """Protect from overwriting the files with these `fingerprints`, and those read since the last write."""
        self._store.record_inputs(fingerprints)

    def write_outputs(
        self,
        writers: Mapping[Path, Callable[[Path], object]],
        overwrite: bool,
        stale: Collection[Path] = (),
        extra_inputs: frozenset[str] = frozenset(),
    ) -> list[Path]:
        """Write a set of files atomically, without replacing any input of the study.

        Parameters
        ----------
        writers : mapping of Path to callable
            For each file, a function that writes it to the path that it is passed.
        overwrite : bool
            Whether to replace existing files.
        stale : collection of Path
            Files to delete in the same transaction.
        extra_inputs : frozenset of str
            The fingerprints of further files to protect.

        Returns
        -------
        list of Path
        """
        return write_files_atomically(writers, overwrite, self._store, stale, extra_inputs)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Store all the changes made in the block, or none if it raises or the process ends."""
        subjects, runs = tuple(self.inputs.values()), self.runs
        try:
            with self.editor.open_transaction():
                yield
        except BaseException:
            self._load_input_metadata(subjects)
            self.runs = runs
            raise

    def add_cohort(self, cohort: Cohort) -> None:
        """Append the subjects of `cohort`, which makes the model stale. `add_shapes` also initialises them."""
        subjects = Cohort((*self.inputs.values(), *cohort.subjects)).subjects
        is_corresponded = (
            self.corresponded
            and cohort.corresponded
            and has_same_cells(subjects[0].shape.cells, subjects[-1].shape.cells)
        )
        if self.point_order and cohort.point_order:
            is_corresponded = is_corresponded and self.point_order == cohort.point_order
        if cohort.corresponded and not is_corresponded and self.method.uses_input_points:
            raise ShapelearnError(
                "The new shapes do not correspond with the study's: their points differ in number, order or triangles."
            )
        sizes_comparable = self.sizes_comparable and cohort.sizes_comparable and have_common_unit(subjects)
        validate_settings(self.state.settings, InputProfile(subjects[0].shape, is_corresponded, sizes_comparable))
        with self.transaction():
            self._store.add_cohort(cohort, is_corresponded, sizes_comparable)
            self._load_input_metadata(subjects)
            self.editor.names = frozenset(self.names)
            columns = self.state.columns
            extended = {column: {**columns.get(column, {}), **values} for column, values in cohort.columns.items()}
            self.editor.apply_change("Add the new shapes' columns", columns={**columns, **extended})

    def delete(self, names: str | Iterable[str]) -> None:
        """Erase the subjects `names` from the file, with every run that includes them. This cannot be undone."""
        with self.transaction():
            self.editor.delete_subjects(self.editor.validate_names(names))
            self._load_input_metadata(None)
            self.runs = tuple(self._store.read_runs())

    def screen_subjects(self, names: Iterable[str], keep_faulty: bool = False) -> None:
        """Compare the subjects `names` with the rest, and exclude those with severe defects unless `keep_faulty`."""
        names, state = frozenset(names), self.state
        subjects = [
            self.inputs[name].make_mirror_image() if name in state.mirrored else self.inputs[name]
            for name in self.names
            if name not in state.excluded
        ]
        defects = find_defects(subjects, sizes_comparable=self.sizes_comparable, keeps_size=not self.removes_size)
        self._record_defects({name: defect for name, defect in defects.items() if name in names}, keep_faulty)

    def _record_defects(self, defects: Mapping[str, Defect], keep_faulty: bool = False) -> bool:
        """Return whether a subject was excluded. One with a recorded defect was included by the user, and stays."""
        keep_faulty = keep_faulty or bool(self.input_options.get("keep_faulty"))
        with self.editor.lock:
            state = self.state
            defects = {name: defect for name, defect in defects.items() if name not in state.defects}
            faulty = {name for name, defect in defects.items() if defect.is_severe and not keep_faulty}
            descriptions = {**state.defects, **{name: defect.description for name, defect in defects.items()}}
            self.editor.apply_change("Exclude faulty shapes", defects=descriptions, excluded=state.excluded | faulty)
        return bool(faulty)

    @property
    def state(self) -> StudyState:
        """The user's current choices, as an immutable value."""
        return self.editor.state

    @property
    def subjects(self) -> Mapping[str, Subject]:
        """The subjects by name, as they are modelled: cut by `cuts`, and with x negated if `sides` mirrors them."""
        return self.preprocessing.get_modelled_subjects(self.state)

    def get_run_subjects(self, run: Run) -> Mapping[str, Subject]:
        """Return the subjects by name, as they were modelled in `run`."""
        return self.preprocessing.get_modelled_subjects(run.plan)

    @property
    def inputs(self) -> Mapping[str, Subject]:
        """The subjects by name, as they were loaded."""
        return self.preprocessing.subjects

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        """The inputs that could not be loaded, those that the method rejects, and those excluded for a defect."""
        state = self.state
        failures = list(self.method.find_failures(self).items())
        failures += [(name, defect) for name, defect in state.defects.items() if name in state.excluded]
        return self._skipped_inputs + tuple(
            Skipped(name, self.inputs[name].source, reason) for name, reason in failures
        )

    @property
    def _profile(self) -> InputProfile:
        shape = self.inputs[self.names[0]].shape
        return InputProfile(shape, self.corresponded, self.sizes_comparable, is_cut=bool(self.state.cuts))

    @property
    def method(self) -> Method:
        """The selected correspondence method."""
        return get_method(self.state.settings.method)

    def get_method(self, run: Run | None = None) -> Method:
        """Return the method of `run`, or the selected method if `run` is None."""
        return get_method(run.plan.method) if run else self.method

    @property
    def methods(self) -> dict[str, str]:
        """The titles, by name, of the methods that support these shapes."""
        return {method.name: method.title for method in list_supported_methods(self._profile)}

    @property
    def baseline_methods(self) -> dict[str, str]:
        """The titles, by name, of the baselines that the selected method can be compared with now."""
        methods = filter(self._has_required_landmarks, list_supported_methods(self._profile))
        return {method.name: method.title for method in methods if method.is_baseline and method is not self.method}

    @property
    def starts(self) -> dict[str, str]:
        """The titles, by name, of the methods that an optimiser can start from now, and of the selected start."""
        available = list(filter(self._has_required_landmarks, list_supported_methods(self._profile, START_NAMES)))
        return {
            method.name: method.title
            for method in map(get_method, START_NAMES)
            if method in available or method.name == self.state.settings.start
        }

    def _has_required_landmarks(self, method: Method) -> bool:
        return bool(self.state.landmarks) or not method.requires_landmarks

    def can_start_from(self, run: Run) -> bool:
        """Return whether `run` is finished, and is a correspondence of the included shapes as they are modelled."""
        return run.finished and can_start_from(self.get_run_config(), run.plan)

    @property
    def used_settings(self) -> frozenset[str]:
        """The method-specific fields of `Settings` that have an effect, given the method, objective and shapes."""
        return self.method.get_used_settings(self.state.settings, self._profile)

    @property
    def can_be_cut(self) -> bool:
        """Whether the shapes and the method allow cutting planes."""
        return self.has_surfaces and not self.method.uses_input_points

    @property
    def removes_size(self) -> bool:
        """Whether the model ignores size: `Settings.remove_size`, or its default for these shapes."""
        remove_size = self.state.settings.remove_size
        if remove_size is None:
            return self.dim == 2 or not self.sizes_comparable
        return remove_size

    def configure(self, **changes: Unpack[SettingsKeywords]) -> None:
        """Change settings, as one undoable edit.

        Parameters
        ----------
        **changes
            Fields of `Settings`. Changing `method` resets an objective that the new method cannot minimise.

        Raises
        ------
        ShapelearnError
            If a value is invalid, the method does not support the shapes, or a setting would have no effect.
        """
        settings = update_settings(self.state.settings, changes, self._profile)
        self.editor.apply_change("Change settings", settings=settings)

    def include(self, names: str | Iterable[str]) -> None:
        """Return the excluded subjects `names` to the model."""
        self.editor.apply_change("Include", excluded=self.state.excluded - self.editor.validate_names(names))

    def exclude(self, names: str | Iterable[str]) -> None:
        """Omit the subjects `names` from the model. They stay in the file."""
        self.editor.apply_change("Exclude", excluded=self.state.excluded | self.editor.validate_names(names))

    def set_reference(self, name: str | None) -> None:
        """Select the subject that the others are first aligned to, and whose pose the model takes.

        Parameters
        ----------
        name : str or None
            An included subject. None selects the most typical one.
        """
        if name is not None and self.editor.validate_names(name).isdisjoint(self.get_run_config().names):
            raise ShapelearnError(f"{name} is not included, so it cannot be the reference.")
        # A region of interest is in the coordinates of the reference.
        region = self.state.region if name == self.state.reference else ()
        self.editor.apply_change("Choose the reference", reference=name, region=region)

    @property
    def reference(self) -> str | None:
        """The selected reference, or else the most typical subject once that has been found."""
        config = self.get_run_config()
        if config.reference:
            return config.reference
        if run := self.find_latest_run(config):
            return run.reference
        initialisation = self.preprocessing.get_cached_initialisation(config)
        return config.names[initialisation.reference] if initialisation else None

    def get_run_config(self, method: str | None = None) -> RunConfig:
        """Return the configuration that a run of `method`, or of the selected method, would have now."""
        state = self.state
        if method is not None:
            validate_settings(replace(state.settings, method=method), self._profile)
            return self._build_run_config(state, get_method(method))
        return self._config_cache.get_or_compute(
            (state, self.preprocessing.map_failures),
            lambda: self._build_run_config(state, get_method(state.settings.method)),
        )

    def _build_run_config(self, state: StudyState, method: Method) -> RunConfig:
        failures = self.preprocessing.find_map_failures(state) if method.uses_domain else {}
        names = tuple(name for name in self.names if name not in failures and name not in state.excluded)
        return method.build_run_config(self, state, names)

    def find_latest_run(self, config: RunConfig | None = None) -> Run | None:
        """Return the latest run of `config`, or of the current choices. Runs of other choices are stale."""
        config = config or self.get_run_config()
        return next((run for run in reversed(self.runs) if run.plan == config), None)

    @property
    def last_run(self) -> Run | None:
        """The latest run, current or stale, preferring those of the selected method to baselines."""
        method = self.method
        return max(self.runs, key=lambda run: (self.get_method(run) is method, run.number), default=None)

    @using_threads(None)
    def parameterise_shapes(self, method: str | None = None) -> CorrespondenceProblem:
        """Return the included shapes on their domain. A surface that cannot be parameterised is added to `skipped`."""
        if self.is_unsegmented:
            raise ShapelearnError(
                f"This needs outlines, or surfaces that share a domain, and cannot be done with {self.kind}s."
            )
        config = self.get_run_config(method)
        self.preprocessing.map_surfaces(config, check_topology=not get_method(config.method).uses_input_points)
        return self.preprocessing.build_problem(self.get_run_config(method))

    def build_start_sampling(self, problem: CorrespondenceProblem) -> Sampling:
        """Return the sampling that an optimiser of `problem` starts from."""
        return resolve_start_sampling(self, problem)

    @using_threads(None)
    def estimate_baselines(self) -> dict[str, float]:
        """Return description lengths to compare with a run's history: "equal", and "manual" if there are landmarks."""
        return self.method.estimate_baselines(self)

    @using_threads(None)
    def run(self, method: str | None = None, restart: bool = False, observe: RunObserver | None = None) -> Result:
        """Find the correspondence and build the model, resuming from the last checkpoint if there is one.

        If the run is cancelled or interrupted, `result` gives the model so far. A shape whose spike dominates the
        first mode is excluded, and the run is repeated.

        Parameters
        ----------
        method : str, optional
            Overrides the selected method for this run only.
        restart : bool
            Whether to ignore earlier runs of the same configuration.
        observe : callable, optional
            Called with a `RunProgress` several times a second.

        Returns
        -------
        Result

        Raises
        ------
        MixedChiralityError
            If the cohort seems to mix left and right.
        """
        result = self._run_once(method, restart, observe)
        while method is None and self._record_defects(find_dominant_spikes(result, self.get_run_subjects(result.run))):
            _logger.info("Repeating the run without the shapes whose spikes dominate mode 1")
            result = self._run_once(method, restart, observe)
        return result

    def _run_once(self, method_name: str | None, restart: bool, observe: RunObserver | None) -> Result:
        config = self.get_run_config(method_name)
        method, previous_run = get_method(config.method), self.find_latest_run(config)
        if not restart and previous_run and previous_run.finished:
            return self.result(previous_run)
        if method.uses_domain:
            # Surfaces that cannot be parameterised drop out of the configuration.
            config = self.parameterise_shapes(method_name).config
            previous_run = self.find_latest_run(config)
        if not previous_run:
            self.sides.require_same_chirality(config)
        if method.uses_domain:
            self.landmarks.require_consistency(config)
        resumed_run = None if restart else previous_run
        return self._build_result(method.execute_run(self, self._store, config, resumed_run, observe))

    def record_run(self, run: Run) -> None:
        """Add `run`, which is already in the file, to `runs`, replacing its earlier state."""
        other_runs = [other for other in self.runs if other.number != run.number]
        self.runs = tuple(sorted([*other_runs, run], key=lambda run: run.number))

    def record_initial_checkpoint(self, sampling: Sampling, reference: str) -> None:
        """Store an unfinished run of the current choices at `sampling`, from which `run` resumes."""
        run = Run(UNSAVED_RUN_NUMBER, self.get_run_config(), reference, shares_orientation=False)
        self.record_run(self._store.write_checkpoint(run, sampling))

    def import_start(self, correspondence: Correspondence) -> Run:
        """Store `correspondence` as a new run, and select that run as the start. Return the stored run."""
        with self.transaction():
            run = self._store.write_result(correspondence)
            self.record_run(run)
            self.configure(start=run.number)
        return run

    def read_checkpoint(self, run: Run) -> Sampling:
        """Return the last stored sampling of `run`, finished or not."""
        return self._store.read_checkpoint(run)

    @using_threads(None)
    def result(self, run: Run | None = None) -> Result:
        """Return the model of a run. An unfinished run gives the model so far.

        Parameters
        ----------
        run : Run, optional
            One of `runs`. The default is the latest run of the current choices.

        Returns
        -------
        Result

        Raises
        ------
        ShapelearnError
            If `run` is not given and the model is stale or has not been built.
        """
        run = run or self.find_latest_run()
        if not run:
            if self.method.uses_input_points:
                return self.run()
            message = "No model has been built yet."
            if self.last_run and (changes := self.get_run_config().describe_changes(self.last_run.plan)):
                message = f"The model is out of date: {' and '.join(changes)} changed."
            raise ShapelearnError(message, Remedy("build the model", command="resume"))
        if cached := self._result_cache.get_value(run):
            is_size_removed = cached.model.size is not None
            return cached if is_size_removed == self.removes_size else self._build_result(cached.correspondence)
        report_progress("Building the model", 0)
        correspondence = self._store.read_result(run)
        if not correspondence:
            correspondence = self.get_method(run).finalise_checkpoint(self, run)
            try:
                self._store.write_result(correspondence)
            except ShapelearnError as error:
                # Storing it only saves time, so a read-only study still gives its model.
                _logger.info("The result of run %d was not stored: %s", run.number, error)
        return self._build_result(correspondence)

    def _build_result(self, correspondence: Correspondence) -> Result:
        result = Result.from_correspondence(correspondence, self.removes_size)
        self._result_cache.set_value(result.run, result)
        return result
