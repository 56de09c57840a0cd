"""The options of a hypothesis test on shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from shapelearn.errors import InvalidParameterError

MIN_PERMUTATIONS, MAX_PERMUTATIONS = 19, 200_000


class DesignKeywords(TypedDict, total=False):
    """The optional fields of `HypothesisOptions` other than `subject`, as keyword arguments."""

    levels: Sequence[str]
    covariates: Sequence[str]
    factors: Sequence[str]
    paired: bool | None
    permutations: int
    seed: int
    independent: bool


class HypothesisKeywords(DesignKeywords, total=False):
    """All the optional fields of `HypothesisOptions`, as keyword arguments."""

    subject: str | None


@dataclass(frozen=True)
class HypothesisOptions:
    """How to test whether shape depends on the column `by`. `shapelearn.compare` documents the other fields."""

    by: str
    levels: Sequence[str] = ()
    covariates: Sequence[str] = ()
    factors: Sequence[str] = ()
    subject: str | None = None
    paired: bool | None = None
    permutations: int = 10_000
    seed: int = 0
    independent: bool = False

    def __post_init__(self) -> None:
        for name in ("levels", "covariates", "factors"):
            value = getattr(self, name)
            entries = (value,) if isinstance(value, str) else tuple(dict.fromkeys(map(str, value)))
            object.__setattr__(self, name, entries)
        if not MIN_PERMUTATIONS <= self.permutations <= MAX_PERMUTATIONS:
            expected = f"an integer from {MIN_PERMUTATIONS} to {MAX_PERMUTATIONS}"
            raise InvalidParameterError("permutations", self.permutations, expected=expected)
        validate_seed(self.seed)
        if self.independent and self.subject:
            reason = f"contradicts the subject column {self.subject!r}. Give only one of them"
            raise InvalidParameterError("independent", True, reason=reason)
        if self.paired and not self.subject:
            reason = "is required for a paired design. It names the column that identifies each pair"
            raise InvalidParameterError("subject", None, reason=reason)

    @property
    def columns(self) -> tuple[str, ...]:
        """The titles of all the columns that the test reads."""
        return self.by, *self.all_covariates, *filter(None, [self.subject])

    @property
    def all_covariates(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.covariates, *self.factors)))


def validate_seed(seed: int) -> None:
    """Raise `InvalidParameterError` if `seed` is negative."""
    if seed < 0:
        raise InvalidParameterError("seed", seed, expected="a non-negative integer")
