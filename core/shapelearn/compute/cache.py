"""A cache of one value, for results that are large and depend on the current choices."""

from collections.abc import Callable


class LastValueCache[Value]:
    """Holds the most recent value with its key. Keys are compared by equality, and need not be hashable.

    The entry is replaced in one assignment, so concurrent threads may repeat work but never mix entries.
    """

    def __init__(self) -> None:
        self._entry: tuple[object, Value] | None = None

    def get_value(self, key: object) -> Value | None:
        """Return the value stored under `key`, or None."""
        entry = self._entry
        if entry is None:
            return None
        cached_key, value = entry
        return value if cached_key == key else None

    def set_value(self, key: object, value: Value) -> None:
        """Replace the entry."""
        self._entry = key, value

    def get_or_compute(self, key: object, compute: Callable[[], Value]) -> Value:
        """Return the value stored under `key`. If there is none, call `compute` and store its result."""
        value = self.get_value(key)
        if value is None:
            value = compute()
            self.set_value(key, value)
        return value

    def clear(self) -> None:
        """Discard the entry."""
        self._entry = None
