"""Seeded property tests of the text parsers: valid files round-trip, and corrupt files are read or rejected."""

import numpy as np
import pytest

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.registry import read_file


def format_lines(points, template="{} {}"):
    return "".join(
        template.format(*point, k=k, next=(k + 1) % len(points)) + "\n" for k, point in enumerate(points.tolist())
    )


WRITERS = {
    "a.tps": (2, lambda p: f"lm=0\ncurves=1\npoints={len(p)}\n{format_lines(p).replace('.', ',')}id=a\nscale=\n"),
    "b.tps": (3, lambda p: f"LM3={len(p)}\n{format_lines(p, '{} {} {}')}"),
    "a.nts": (2, lambda p: f'"note\n1 1L {p.size} 0 DIM=2\nann\n{format_lines(p).replace(" -", "-")}'),
    "a.pts": (2, lambda p: f"version: 1\nn_points: {len(p)}\n{{\n{format_lines(p)}}}\n"),
    "b.pts": (3, lambda p: f"Version 1.0\n{len(p)}\n{format_lines(p, 'C000-{k} {} {} {}')}"),
    "a.asf": (2, lambda p: f"# note\n{len(p)}\n{format_lines(p, '0 1 {} {} {k} 0 {next}')}absent.bmp\n"),
    "a.txt": (
        2,
        lambda p: f"[Individuals]\n1\n[landmarks]\n{len(p)}\n[dimensions]\n2\n[rawpoints]\n'a\n{format_lines(p)}",
    ),
    "a.particles": (3, lambda p: format_lines(p, "{} {} {}")),
    "a.fcsv": (3, lambda p: "# CoordinateSystem = LPS\n" + format_lines(p, "n,{},{},{},0,0,0,1,1,1,0,L{k},,")),
    "a.json": (3, lambda p: "[" + format_lines(p, '{{"id": "{k}", "coordinates": [{}, {}, {}]}},')[:-2] + "]"),
    "a.csv": (
        2,
        lambda p: "name," + ",".join(f"x{k},y{k}" for k in range(len(p))) + f"\nann,{str(p.ravel().tolist())[1:-1]}",
    ),
}
METAIMAGE = b"NDims = 3\nDimSize = 2 3 4\nElementType = MET_UCHAR\nOffset = 1 2 3\nElementDataFile = LOCAL\n" + bytes(
    24
)


def get_points(contents):
    if not hasattr(contents, "records"):
        return contents.points[0]
    (record,) = contents.records
    return next(iter(record.parts.values())).points if record.parts else np.array([*record.landmarks.values()])


@pytest.mark.parametrize("name", WRITERS)
def test_random_points_round_trip_exactly(tmp_path, name):
    rng, (dim, write) = np.random.default_rng(0), WRITERS[name]
    for _ in range(30):
        points = rng.normal(size=(rng.integers(4, 30), dim)) * 10.0 ** rng.integers(-8, 8)
        newline, encoding = rng.choice(["\n", "\r\n", "\r"]), rng.choice(["utf-8", "utf-8-sig"])
        (tmp_path / name).write_text(write(points), encoding=encoding, newline=newline)
        assert np.array_equal(get_points(read_file(tmp_path / name)), points)


def test_shapeworks_subject_name_can_be_numeric(tmp_path):
    (tmp_path / "a.swproj").write_text('{"data": [{"name": 12, "shape_1": "a.ply"}]}')
    assert read_file(tmp_path / "a.swproj").records[0].name == "12"


@pytest.mark.parametrize("name", [*WRITERS, "a.mha"])
def test_corrupt_files_are_read_or_rejected(tmp_path, name):
    rng, rejection_count = np.random.default_rng(1), 0
    dim, write = WRITERS.get(name, (0, None))
    valid_contents = write(rng.normal(size=(5, dim)).round(1)).encode() if write else METAIMAGE
    fragments = [b"", b"", b"\n", b" ", b"-", b"=", b"0", b"9" * 30, b"nan", b"\xff", b"\0", b"[", b",", "²".encode()]
    for _ in range(300):
        start = rng.integers(len(valid_contents))
        (tmp_path / name).write_bytes(
            valid_contents[:start]
            + fragments[rng.integers(len(fragments))]
            + valid_contents[start + rng.choice([0, 1, 5, 999]) :]
        )
        try:
            rejection_count += any(record.error for record in getattr(read_file(tmp_path / name), "records", ()))
        except InvalidShapeError:
            rejection_count += 1
    assert rejection_count > 30
