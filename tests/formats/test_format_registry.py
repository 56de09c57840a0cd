"""The format registry, and the behaviour that all readers share."""

import logging

import pytest

from shapelearn.errors import InvalidShapeError
from shapelearn.formats import registry
from shapelearn.formats.tables import format_csv, write_table


def test_every_reader_is_in_the_package_that_the_input_log_recognises():
    assert all(file_format.reader.__module__.startswith("shapelearn.formats.") for file_format in registry.FORMATS)


def test_no_suffix_is_shadowed_by_an_earlier_one(tmp_path):
    assert [registry.get_suffix(tmp_path / f"a{suffix}") for suffix in registry.SUFFIXES] == list(registry.SUFFIXES)


def test_vtk_error_states_its_cause_and_logs_the_source_location(tmp_path, caplog):
    (path := tmp_path / "a.vtp").write_text('<VTKFile type="PolyData"><PolyData></VTKFile>')
    with caplog.at_level(logging.DEBUG, "shapelearn.formats"), pytest.raises(InvalidShapeError) as error_info:
        registry.read_file(path)
    assert "damaged: Error parsing XML" in error_info.value.message
    assert ".cxx" not in error_info.value.message
    assert ".cxx" in caplog.text


def test_format_csv_matches_write_table(tmp_path):
    header, rows = ["name", "=a"], [["=1+1", -1 / 3], ['é, "b"\n', 2]]
    write_table(tmp_path / "a.csv", header, rows)
    assert format_csv(header, rows).encode() == (tmp_path / "a.csv").read_bytes()
