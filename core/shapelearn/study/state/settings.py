"""The choices that decide how a model is built, and their valid ranges."""

from dataclasses import dataclass
from typing import TypedDict

from shapelearn.errors import InvalidParameterError
from shapelearn.study.state.catalog import DEFAULT_METHOD

START_NAMES = ("equal", "manual", "spharm")
"""The methods whose correspondence can be an optimiser's start."""
KERNEL_TITLES = {"symmetric": "Symmetric", "asymmetric": "Asymmetric", "shear": "With shear"}
TESSELLATION_POINT_COUNTS = (66, 258, 1026, 4098, 16386)
"""The point counts of the subdivided octahedron, on which the methods of Davies 2002 sample surfaces."""
DEFAULT_TESSELLATION_POINT_COUNT = 1026
DEFAULT_POINT_COUNTS = {2: 256, 3: 2562}
MIN_POINT_COUNTS = {2: 8, 3: 42}
"""By dimension."""
MAX_POINT_COUNT = 50_000
MAX_WEIGHT = 100
MAX_SEED = 2**31 - 1
INTEGER_RANGES = {"seed": (0, MAX_SEED), "evaluations": (1, 2 * 10**9), "levels": (1, 6), "degree": (1, 30)}
ACCURACY_RANGE = (0.001, 20)
_REAL_RANGES = {"stiffness": (0, MAX_WEIGHT), "normals": (0, MAX_WEIGHT), "accuracy": ACCURACY_RANGE}


@dataclass(frozen=True)
class Settings:
    """How a model is built.

    Attributes
    ----------
    points : int or None
        The number of points on each shape. None is 256 for outlines and 2,562 for surfaces, or the method's default.
    remove_size : bool or None
        Whether the model ignores size. None removes it from outlines and keeps it for surfaces.
    method : str
        The name of the correspondence method. `Study.methods` lists those that a study supports.
    seed : int
        Seeds the placement of points on a surface, and the random searches.
    stiffness : float
        A factor on the cost of stretching the mean shape. 0 disables the term.
    normals : float
        A factor on the weight of normals relative to positions. 0 disables the term.
    use_landmarks : bool
        Whether placed landmarks guide the alignment and constrain the correspondence.
    relative_pose : bool
        Whether a multipart model includes the parts' relative pose. If False, each part is aligned separately.
    refine : bool
        Whether the sparse method ends by refining the warps against the appearance model.
    objective : str or None
        The name of the objective. None is "smooth" for the gradient method, and "staged" for those of Davies 2002.
    accuracy : float
        Δ of the objective "mdl-fixed", and √ε of the determinant, in pixels. A pixel is 1/200 of the shapes' size.
    start : str, int or None
        "equal", "manual", "spharm", or the number of a finished run. None is the initial alignment.
    evaluations : int or None
        The maximum number of objective evaluations of a derivative-free search. None is the method's default.
    levels : int
        The number of levels of recursion of the methods "genetic", "simplex" and "kernels".
    moving_origin, one_at_a_time, pose : bool
        The options of the method "thesis" (Davies 2002, §9.2 to §9.4).
    kernel : str
        "symmetric", "asymmetric" or "shear", for the method "thesis" on surfaces.
    degree : int
        The maximum degree of the spherical harmonics.
    """

    points: int | None = None
    remove_size: bool | None = None
    method: str = DEFAULT_METHOD
    seed: int = 0
    stiffness: float = 1.0
    normals: float = 1.0
    use_landmarks: bool = True
    relative_pose: bool = True
    refine: bool = False
    objective: str | None = None
    accuracy: float = 1.0
    start: str | int | None = None
    evaluations: int | None = None
    levels: int = 3
    moving_origin: bool = True
    one_at_a_time: bool = True
    pose: bool = True
    kernel: str = "symmetric"
    degree: int = 12

    def validate_ranges(self, dim: int | None = None) -> None:
        """Raise `InvalidParameterError` for a value that no method accepts in dimension `dim`, or in any if None."""
        integer_ranges = {"points": (MIN_POINT_COUNTS[dim or 2], MAX_POINT_COUNT)} | INTEGER_RANGES
        for name, (minimum, maximum) in integer_ranges.items():
            value = getattr(self, name)
            if value is None and name in ("points", "evaluations"):
                continue
            if not (isinstance(value, int) and minimum <= value <= maximum):
                raise InvalidParameterError(name, value, expected=f"an integer from {minimum} to {maximum}")
        for name, (lower, upper) in _REAL_RANGES.items():
            value = getattr(self, name)
            if not lower <= value <= upper:
                raise InvalidParameterError(name, value, expected=f"a number from {lower} to {upper}")
        if self.kernel not in KERNEL_TITLES:
            raise InvalidParameterError("kernel", self.kernel, expected=f"one of {', '.join(KERNEL_TITLES)}")
        if not (self.start is None or self.start in START_NAMES or type(self.start) is int):
            raise InvalidParameterError("start", self.start, expected=f"{', '.join(START_NAMES)} or a run number")


class SettingsKeywords(TypedDict, total=False):
    """The fields of `Settings`, as keyword arguments."""

    points: int | None
    remove_size: bool | None
    method: str
    seed: int
    stiffness: float
    normals: float
    use_landmarks: bool
    relative_pose: bool
    refine: bool
    objective: str | None
    accuracy: float
    start: str | int | None
    evaluations: int | None
    levels: int
    moving_origin: bool
    one_at_a_time: bool
    pose: bool
    kernel: str
    degree: int
