"""The explicit keys of the study file."""

from dataclasses import fields, replace

import pytest

from shapelearn import Cohort, InputOptions, Settings, Study, prepare, samples, summarise
from shapelearn.errors import Remedy
from shapelearn.loading.cohort import Skipped
from shapelearn.study.state.run_config import RunConfig
from shapelearn.study.storage import schema


@pytest.mark.parametrize(
    ("record_class", "field_names"), [(Settings, schema.SETTINGS_FIELDS), (RunConfig, schema.RUN_CONFIG_FIELDS)]
)
def test_every_field_has_a_stored_key(record_class, field_names):
    assert sorted(field_names.values()) == sorted(field.name for field in fields(record_class))


def test_every_defining_input_option_has_a_stored_key():
    options = InputOptions(**{field.name: True for field in fields(InputOptions)})
    assert sorted(schema.INPUT_OPTION_FIELDS.values()) == sorted(options.get_defining_options())


def test_remedies_of_skipped_inputs_round_trip_and_appear_in_summary():
    skipped = Skipped("torn", "torn.ply", "it has a hole", (Remedy("seal the holes", "seal_holes", True),))
    study = prepare(replace(Cohort.of(samples.hands(3)), skipped=(skipped,)))
    reopened = Study.open(study.path)
    assert reopened.skipped == (skipped,)
    assert summarise(reopened)["skipped"][0]["remedies"] == [
        {"description": "seal the holes", "parameter": "seal_holes", "value": True, "command": ""}
    ]
