"""Load each real sample file, and report the outcome. Each question gets its first choice, or a value below.

python benchmarks/reading_samples.py
"""

import hashlib
from dataclasses import replace
from pathlib import Path

from shapelearn import ChoiceNeeded, InputOptions, ShapelearnError, load_cohort

SAMPLE_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data" / "formats"
NUMERIC_OPTION_VALUES = {"slice_spacing": 10.0, "image_aspect": 1.0}


def describe_outcome(path: Path) -> str:
    options, applied_options = InputOptions(), []
    while True:
        try:
            cohort = load_cohort([path], options)
        except ChoiceNeeded as question:
            value = question.choices[0].value if question.choices else NUMERIC_OPTION_VALUES[question.option]
            options = replace(options, **{question.option: value})
            applied_options.append(f"{question.option}={value}")
        except ShapelearnError as error:
            return f"rejected {applied_options}: {error.message.splitlines()[1].partition(': ')[2][:150]}"
        else:
            reasons = sorted({entry.reason for entry in cohort.skipped})
            return (
                f"opened {applied_options}: {len(cohort.subjects)} shapes, {len(cohort.skipped)} skipped {reasons[:3]}"
            )


def main() -> None:
    for path in sorted(path for path in SAMPLE_DIRECTORY.rglob("*") if path.is_file() and path.name != "SOURCE.md"):
        original_digest = hashlib.sha256(path.read_bytes()).digest()
        print(path.relative_to(SAMPLE_DIRECTORY), describe_outcome(path))
        assert hashlib.sha256(path.read_bytes()).digest() == original_digest


if __name__ == "__main__":
    main()
