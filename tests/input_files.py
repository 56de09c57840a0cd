"""Helpers for the tests of input files."""

import pytest

from shapelearn import ChoiceNeeded, InputOptions, load_cohort


def load_inputs(*inputs, **options):
    return load_cohort(inputs, InputOptions(**options))


def load_shapes(*inputs, **options):
    return {subject.name: subject.shape for subject in load_inputs(*inputs, **options).subjects}


def catch_question(*inputs, **options):
    """Return the `ChoiceNeeded` that loading `inputs` raises."""
    with pytest.raises(ChoiceNeeded) as exception_info:
        load_inputs(*inputs, **options)
    return exception_info.value
