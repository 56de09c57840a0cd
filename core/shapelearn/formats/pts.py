"""The two formats called .pts: 2D points in braces, and Landmark Editor's labelled 3D points."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.missing_values import mask_sentinel_points
from shapelearn.formats.text_lines import NumberedLine, parse_count, parse_point_lines, read_nonblank_lines
from shapelearn.shapes.file_contents import Record, Records, Trace, number_landmarks


def read_records(path: Path) -> Records:
    lines = read_nonblank_lines(path)
    if len(lines) < 3 or not lines[0][1].lower().startswith("version"):
        raise InvalidShapeError("it is not a .pts file of landmarks, which starts 'version: 1' or 'Version 1.0'")
    if ":" not in lines[0][1]:
        return Records([_parse_landmark_editor_record(lines)])
    point_count = parse_count((lines[1][0], lines[1][1].rpartition(":")[2]))
    rows = [line for line in lines[2:] if line[1] not in ("{", "}")]
    points = mask_sentinel_points(parse_point_lines(rows, point_count, (2,)), include_minus_one=True)
    return Records([Record(landmarks=number_landmarks(points))])


def _parse_landmark_editor_record(lines: list[NumberedLine]) -> Record:
    labels = [text.split()[0] for _, text in lines[2:]]
    rows = [(line_number, text[len(label) :]) for (line_number, text), label in zip(lines[2:], labels, strict=True)]
    points = mask_sentinel_points(parse_point_lines(rows, parse_count(lines[1]), (3,)))
    if len(set(labels)) < len(labels):
        raise InvalidShapeError("two of its points have the same label")
    curves = defaultdict(list)
    for label, point in zip(labels, points, strict=True):
        if match := re.match(r"(C\d+)-", label):
            curves[match[1]].append(point)
    traces = {name: Trace(np.array(curve_points)) for name, curve_points in curves.items()}
    return Record(parts=traces, landmarks=dict(zip(labels, points, strict=True)), has_landmark_labels=True)
