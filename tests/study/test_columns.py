import pytest

from cohorts import make_study
from shapelearn import ShapelearnError
from shapelearn.formats import validation
from shapelearn.formats.workbooks import write_workbook

EXPECTED_COLUMNS = {"group": {"hand_01": "left, old", "hand_02": "right"}, "age": {"hand_01": "31"}}


@pytest.mark.parametrize(
    "text",
    [
        'name,group,age\nhand_01,"left, old",31\nhand_02,right,\nfoot,x,1\n',
        "\ufeffMy study;;\r\n\r\ngroup;file;age;\r\nleft, old;hand_01.csv;31;\r\nright; hand_02.csv\r\nx;foot;1\r\n",
        "id\tgroup\tage\nhand_01\tleft, old\t31\nhand_02\tright\nfoot\tx\t1",
    ],
)
def test_table_rows_match_by_name_and_unmatched_are_listed(text, tmp_path):
    study = make_study("open", 3)
    (tmp_path / "groups.csv").write_text(text, encoding="utf-8", newline="")
    table_match = study.columns.read(tmp_path / "groups.csv")
    assert study.columns.all == EXPECTED_COLUMNS
    assert (table_match.unmatched_rows, table_match.unmatched_subjects) == (("foot",), ("hand_03",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "header"),
        ("name,group\nfoot,a\n", "column of the shapes' names"),
        ("name,group\nhand_01,a\nhand_01,b\n", "disagree about hand_01"),
        ("name,group\nhand_01,a,b\n", "more cells"),
        ("name,a,a\nhand_01,1,2\n", "two columns called 'a'"),
        ("hand_01,a\nhand_02,b\n", "header"),
    ],
)
def test_invalid_table_is_rejected_without_changing_columns(text, cause, tmp_path):
    study = make_study("open", 3)
    (tmp_path / "groups.csv").write_text(text)
    with pytest.raises(ShapelearnError, match=f"groups.csv.*{cause}"):
        study.columns.read(tmp_path / "groups.csv")
    assert study.columns.all == {}


def test_workbook_over_unpacked_size_limit_is_rejected(tmp_path, monkeypatch):
    write_workbook(tmp_path / "groups.xlsx", {"groups": (["name", "group"], [["hand_01", "a"]])})
    monkeypatch.setattr(validation, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ShapelearnError, match=r"groups\.xlsx.*over the limit"):
        make_study("open", 3).columns.read(tmp_path / "groups.xlsx")
