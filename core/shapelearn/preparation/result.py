"""The result of preparing a shape."""

from dataclasses import dataclass

from shapelearn.preparation.features import TopologicalFeature
from shapelearn.preparation.piece_pairs import PiecePair
from shapelearn.shapes import Shape
from shapelearn.shapes.arrays import Array


@dataclass(frozen=True)
class Repair:
    """A description of one repair, and the maximum distance that it moved the surface, in the data's units."""

    description: str
    distance: float

    def __str__(self) -> str:
        effect = f"moved the surface by up to {self.distance:.3g}" if self.distance else "moved nothing"
        return f"{self.description} ({effect})"


@dataclass(frozen=True, eq=False)
class PreparedShape[Kind: Shape]:
    """A valid shape, with the repairs that produced it and warnings for the user."""

    shape: Kind
    repairs: tuple[Repair, ...] = ()
    warnings: tuple[str, ...] = ()
    contours: tuple[Array, ...] = ()
    removed_features: tuple[TopologicalFeature, ...] = ()
    """The repaired handles and openings that would be anatomy if the cohort shared them."""
    piece_pair: PiecePair | None = None
    """The two largest pieces of the input, if it has more than one large piece."""
    second_piece: PreparedShape[Kind] | None = None
    """The second of `piece_pair`, for inputs that are prepared as they are read and cannot be prepared again."""
