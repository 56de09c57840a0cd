"""A cache of the results and errors of one task's requests."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

TaskRequest = dict[str, Any]
_MAX_OUTCOME_COUNT = 20


@dataclass(frozen=True, eq=False)
class TaskOutcome[Value]:
    """The value that `request` returned, or the error that it raised."""

    request: TaskRequest
    cache_key: object
    """The state of the study from which it was computed."""
    value: Value | None = None
    error: BaseException | None = None


class OutcomeCache[Value]:
    """An outcome is valid while `get_cache_key` returns its key. Invalid ones are retained, so undo restores them."""

    def __init__(self, get_cache_key: Callable[[TaskRequest], object]) -> None:
        self._get_cache_key = get_cache_key
        self._outcomes: list[TaskOutcome[Value]] = []

    @property
    def has_values(self) -> bool:
        """Whether any request succeeded, even if its outcome is no longer valid."""
        return any(outcome.value is not None for outcome in self._outcomes)

    @property
    def is_latest_valid(self) -> bool:
        return bool(self._outcomes) and self._is_valid(self._outcomes[-1])

    def find_outcome(self, request: TaskRequest) -> TaskOutcome[Value] | None:
        """Return the valid outcome of `request`, or None."""
        return next(
            (outcome for outcome in self._outcomes if outcome.request == request and self._is_valid(outcome)), None
        )

    def list_valid_values(self) -> list[Value]:
        """Return the values of the valid outcomes, oldest first."""
        return [outcome.value for outcome in self._outcomes if outcome.value is not None and self._is_valid(outcome)]

    def add_outcome(self, outcome: TaskOutcome[Value]) -> None:
        """Store `outcome`, unless the study changed while it was computed. The oldest is evicted if full."""
        if self._is_valid(outcome):
            self._outcomes = [*self._outcomes, outcome][-_MAX_OUTCOME_COUNT:]

    def remove_outcomes(self, request: TaskRequest) -> None:
        self._outcomes = [outcome for outcome in self._outcomes if outcome.request != request]

    def clear_outcomes(self) -> None:
        self._outcomes = []

    def _is_valid(self, outcome: TaskOutcome[Value]) -> bool:
        return outcome.cache_key == self._get_cache_key(outcome.request)
