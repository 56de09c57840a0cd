"""The baseline models with which the current model can be compared."""

from collections.abc import Sequence
from pathlib import Path

from shapelearn import Study

PARTICLES_TOOLTIP = "A folder with a file NAME.particles for each shape, in that shape's own coordinates."


def list_baseline_options(study: Study, particle_directories: Sequence[Path]) -> list[tuple[object, str]]:
    """Return (value, title) for each baseline method, previous run and particle directory.

    A baseline method is run on first use. That run is omitted, since the method's option already selects it.
    """
    methods = study.baseline_methods
    listed_runs = [study.find_latest_run(), *(study.find_latest_run(study.get_run_config(name)) for name in methods)]
    return [
        *methods.items(),
        *((run, run.title) for run in reversed(study.runs) if run not in listed_runs),
        *((directory, f"Particles in {directory.name}") for directory in dict.fromkeys(particle_directories)),
    ]
