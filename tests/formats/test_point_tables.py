import csv

import numpy as np
import pytest

from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.formats.registry import read_file
from shapelearn.formats.tables import write_table

POINTS = [[1.5, -2.0], [1200.25, 4.0], [5.0, 6.5]]


def read_points(tmp_path, text):
    path = tmp_path / "shape.CSV"
    path.write_bytes(text.encode())
    return read_file(path).points


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,-2\n1200.25,4\n5,6.5\n",
        "1.5, -2\n1.20025e3, 4\n5, 6.5",
        "\ufeffX;Y\r\n1,5;-2\r\n;\r\n1200,25;4\r\n5;6,5\r\n",
        "x;y\n1,5;−2\n1.200,25;4\n5;6,5\n",
        '"1,5","-2"\n"1200,25","4"\n"5","6,5"\n',
        'x,y\n1.5,-2\n"1,200.25",4\n5,6.5\n',
        "1,5 -2\n1200,25 4\n5 6,5\n",
        "3\n   1.5   -2\n1200.25 \t4\n\n  5  6.5  \n",
        "Hand 7 of 12\t3\t4\n\nY (mm)\tX (mm)\n-2\t1.5\n4\t1200.25\n6.5\t5\n",
        "# y x\n-2 1.5\n# a remark\n4 1200.25\n6.5 5\n",
        "1,1.5,-2\n2,1200.25,4\n3,5,6.5\n",
        ",0,1\n0,1.5,-2\n1,1200.25,4\n2,5,6.5\n",
        '"x" "y"\n"1" 1.5 -2\n"2" 1200.25 4\n"3" 5 6.5\n',
        "X,x,y\n1,1.5,-2\n2,1200.25,4\n3,5,6.5\n",
        "index,pos_y,pos_x,note\n7,-2,1.5,tip\n9,4,1200.25,\n8,6.5,5,\n",
        "tip,1.5,-2\nweb,1200.25,4\nend,5,6.5\n",
    ],
)
def test_table_dialects_are_parsed(tmp_path, text):
    assert read_points(tmp_path, text).tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "no rows of numbers"),
        ("x,y\n1,\n3,\n5,\n", "only one column"),
        ("some words\nand more\n", "no rows of numbers"),
        ("x,y\n1,2\n3,4\n5", "line 4, .* truncated"),
        ("x,y\n1,2\n3,abc\n5,6\n", "line 3 has 'abc'"),
        ("NaN,2\n3,4\n5,6\n", "line 1 has 'NaN'"),
        ("x,y\n#DIV/0!,2\n3,4\n5,6\n", "line 2 has '#DIV/0!'"),
        ("x,y\n1,\n3,4\n5,6\n", "line 2"),
        ("x,y\n1,2\n3,4.5.6\n5,6\n", "line 3 has '4.5.6'"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "decimal commas"),
        ("x;y\n1,234;987\n998;2,100\n", "'1,234' on line 2 could be"),
        ("x;y\n1,5;2.5\n3;4\n", "neither"),
        ("x_a,pos_x,y\n1,2,3\n", "'x_a' and 'pos_x'"),
        ("9,2,3,4\n5,6,7,8\n", "4 columns"),
    ],
)
def test_errors_state_their_cause(tmp_path, text, cause):
    with pytest.raises(InvalidShapeError, match=cause):
        read_points(tmp_path, text)


def test_any_dialect_gives_the_same_numbers(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(150):
        decimals, scale = rng.integers(7), 10.0 ** rng.integers(5)
        points = np.round(scale * rng.normal(size=(20, rng.integers(2, 4))), decimals)
        delimiter = rng.choice(list(",;\t "))
        decimal_mark = "." if delimiter == "," else rng.choice(list(".,"))
        rows = [[f"{value:.{decimals}f}".replace(".", decimal_mark) for value in point] for point in points]
        header = [list("xyz"[: points.shape[1]])] * rng.integers(2)
        assert np.array_equal(read_points(tmp_path, "\n".join(map(delimiter.join, header + rows))), points)


def test_random_text_is_read_or_rejected(tmp_path):
    rng = np.random.default_rng(0)
    fragments = [*'0123456789,,;;\n\n\n\t ."-e#xy\0', "\nx,y\n", "\n1,2\n", "\n,0,1\n"]
    for _ in range(1500):
        try:
            points = read_points(tmp_path, "".join(rng.choice(fragments, rng.integers(1, 30))))
        except InvalidShapeError:
            continue
        assert points.shape[1] in (2, 3)


def test_write_table_escapes_formulas_and_preserves_precision(tmp_path):
    path = tmp_path / "scores.csv"
    write_table(path, ["name", "=a"], [["=1+1", np.float64(-1 / 3)], ['é, "b"', 2], [" @x", -1]])
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["name", "'=a"], ["'=1+1", repr(-1 / 3)], ['é, "b"', "2"], ["' @x", "-1"]]


def test_failed_write_names_the_file(tmp_path):
    with pytest.raises(ShapelearnError, match=r"scores\.csv"):
        write_table(tmp_path / "absent" / "scores.csv", ["name"], [])
