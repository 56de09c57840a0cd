"""Record the results of a spread of studies, or compare two records, to show that a change does not alter them.

    python benchmarks/pin_results.py record DIRECTORY [CASE...]
    python benchmarks/pin_results.py compare DIRECTORY DIRECTORY

It uses only the command line, so it runs unchanged on any revision. The cases cover every domain, method and kind of
input. Messages are not recorded.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from typer.testing import CliRunner

from shapelearn.cli import app

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
MICE, HIPPOCAMPI = "mouse-vertebrae/outlines/*", "hippocampus/meshes/*"
CASES = {
    "closed": (MICE, 14, "--points 64"),
    "open": ("hands/outlines/*", 8, "--points 64"),
    "manual": (MICE, 6, f"--points 64 --method manual --landmarks {DATA}/mouse-vertebrae/landmarks"),
    "equal": (MICE, 6, "--points 64 --method equal"),
    "trace": (MICE, 6, "--points 64 --objective trace"),
    "staged": (MICE, 6, "--points 64 --objective staged"),
    **{name: (MICE, 5, f"--points 32 --method {name} --evaluations 600") for name in ("thesis", "kernels", "simplex")},
    "genetic": (MICE, 5, "--points 32 --method genetic --evaluations 600 --objective determinant"),
    "given": ("chest/heart/*", 8, "--corresponded"),
    "parts": ("chest/*_lung/JPCLN00*", 99, "--parts --points 128"),
    "masks": ("chest-radiographs/masks/heart/*", 6, "--points 64"),
    "sphere": (HIPPOCAMPI, 12, "--points 200"),
    "thesis-sphere": (HIPPOCAMPI, 4, "--points 66 --method thesis --evaluations 300"),
    "spharm": (HIPPOCAMPI, 4, "--points 66 --method spharm"),
    "labels": ("heart-ventricles/labels/*", 5, "--label 3 --points 200"),
    "disc": ("molars/meshes/*", 4, "--points 200 --sides auto"),
    "cylinder": (HIPPOCAMPI, 4, "--points 200 --cut hippocampus_001:0,-9,0:0,1,0 --cut hippocampus_001:0,9,0:0,-1,0"),
    "torus": ("lumbar-vertebrae/meshes/*", 3, "--points 200 --method gradient"),
    "template": ("pelves/meshes/*", 3, "--points 500"),
    "images": ("hands/images/*", 4, "--points 100"),
    "point-sets": (HIPPOCAMPI, 4, "--points 100 --method sparse"),
    "stacks": ("", 0, ""),
}
"""The pattern of each case's files, their count, and the options of `build`. The last case is the demo."""
ANALYSED_CASES = ("closed", "sphere")
EXPORTS = "particles meshes outlines maps modes scores.csv variances.csv npz.npz tps.tps slicer shapeworks found"
MESSAGE_KEYS = {"notes", "warning", "reason", "description", "remedies", "title", "model"}
BINARY_SUFFIXES = {".shapelearn", ".html"}


def run_command(line: str, is_required: bool = True) -> str:
    """Run one command in this process, and return its standard output."""
    outcome = CliRunner().invoke(app, line.split())
    if outcome.exit_code and is_required:
        raise RuntimeError(f"shapelearn {line} failed: {outcome.exception!r} {outcome.output}") from outcome.exception
    return outcome.stdout


def record_case(name: str, directory: Path) -> None:
    """Build one case in `directory`, and write its summary, exports and analyses there."""
    pattern, count, options = CASES[name]
    shutil.rmtree(directory, ignore_errors=True)
    (input_directory := directory / "input").mkdir(parents=True)
    study, paths = directory / "study.shapelearn", sorted(DATA.glob(pattern)) if pattern else []
    for path in paths[:count]:
        target = input_directory / path.parent.name if "--parts" in options else input_directory
        target.mkdir(exist_ok=True)
        shutil.copy(path, target)
    run_command(f"build {input_directory} -o {study} {options}" if pattern else f"demo -o {study}")
    (directory / "info.json").write_text(summary := run_command(f"info {study} --json"))
    for target in EXPORTS.split():
        run_command(f"export {study} --format {target.partition('.')[0]} -o {directory / target}", is_required=False)
    if name in ANALYSED_CASES:
        record_analyses(study, json.loads(summary)["names"], paths[count : count + 2])
    shutil.rmtree(input_directory)


def record_analyses(study: Path, names: list[str], new_paths: list[Path]) -> None:
    """Write the result of each analysis beside `study`."""
    directory, new_inputs = study.parent, " ".join(map(str, new_paths))
    rows = [f"{name},{'ab'[index % 2]},{index * 7 % 5 + index / 9}" for index, name in enumerate(names)]
    (table := directory / "groups.csv").write_text("\n".join(["name,group,age", *rows]))
    for command, options in {
        "compare": f"--groups {table} --by group --covariate age --permutations 199",
        "regress": f"--groups {table} --on age --permutations 199",
        "evaluate": "--against equal --samples 50",
    }.items():
        output = run_command(f"{command} {study} {options} --json -o {directory / command}")
        (directory / f"{command}.json").write_text(output)
    run_command(f"fit {study} {new_inputs} -o {directory / 'fit'}")
    run_command(f"sample {study} --count 2 -o {directory / 'sample'}")
    points = np.loadtxt(directory / "particles" / f"{names[0]}.particles")[::20]
    np.savetxt(points_path := directory / "points.csv", points, delimiter=",")
    run_command(f"transfer {study} {points_path} --from {names[0]} -o {directory / 'transfer'}")
    run_command(f"report {study} --groups {table} --by group -o {directory / 'report.html'}")
    run_command(f"add {study} {new_inputs}")
    (directory / "added.json").write_text(run_command(f"info {study} --json"))


def remove_messages(value: Any) -> Any:
    """Return the JSON `value` with the text under `MESSAGE_KEYS` removed."""
    if isinstance(value, dict):
        return {key: remove_messages(item) for key, item in value.items() if key not in MESSAGE_KEYS}
    return list(map(remove_messages, value)) if isinstance(value, list) else value


def are_files_equal(first: Path, second: Path) -> bool:
    """Return whether two recorded files hold exactly the same results."""
    if not (first.exists() and second.exists()):
        return False
    if first.suffix == ".json":
        return remove_messages(json.loads(first.read_text())) == remove_messages(json.loads(second.read_text()))
    if first.suffix == ".npz":
        arrays = [{key: array.tobytes() for key, array in np.load(path).items()} for path in (first, second)]
        return arrays[0] == arrays[1]
    return first.read_bytes() == second.read_bytes()


def compare_records(first: Path, second: Path) -> int:
    """Print the files that differ between two records, and return their count."""
    paths = {path.relative_to(root) for root in (first, second) for path in root.rglob("*") if path.is_file()}
    paths = {path for path in paths if path.suffix not in BINARY_SUFFIXES}
    differing = sorted(path for path in paths if not are_files_equal(first / path, second / path))
    print(*differing, f"{len(differing)} of {len(paths)} files differ", sep="\n")
    return len(differing)


if __name__ == "__main__":
    if sys.argv[1] == "compare":
        sys.exit(bool(compare_records(Path(sys.argv[2]), Path(sys.argv[3]))))
    for case in sys.argv[3:] or CASES:
        record_case(case, Path(sys.argv[2]).resolve() / case)
        print("Recorded", case, flush=True)
