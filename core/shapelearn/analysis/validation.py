"""Preconditions that several analyses share."""

from shapelearn.errors import InvalidParameterError, ShapelearnError
from shapelearn.study.state.result import Result


def validate_mode_count(modes: int | None) -> None:
    """Raise `InvalidParameterError` unless `modes` is None or positive."""
    if modes is not None and modes < 1:
        raise InvalidParameterError("modes", modes, expected="a positive integer")


def require_variation(result: Result) -> None:
    """Raise `ShapelearnError` unless the model of `result` has at least three shapes and one mode."""
    shape_count, mode_count = len(result.names), len(result.model.modes)
    if shape_count < 3 or mode_count == 0:
        raise ShapelearnError(
            f"The model needs three or more shapes that differ; it has {shape_count} shapes and {mode_count} modes."
        )
