"""Solve a sparse positive definite system on a mesh, for many right-hand sides at once."""

import numpy as np
from numpy.typing import NDArray

_MIN_BLOCK_SIZE = 48


class BandedSolver:
    """A solver for the symmetric matrix whose entries are the sums of `values` at (`rows`, `columns`).

    Unknowns are sorted by `sort_keys`, which should differ little between coupled unknowns. The matrix is then
    block tridiagonal, and solving takes a few dense products: several times faster here than scipy's sparse solvers.
    """

    def __init__(self, rows: NDArray, columns: NDArray, values: NDArray, sort_keys: NDArray) -> None:
        self._order = np.argsort(sort_keys, kind="stable")
        self._ranks = np.argsort(self._order)
        rows, columns, count = self._ranks[rows], self._ranks[columns], len(sort_keys)
        last_columns = np.arange(count)
        np.maximum.at(last_columns, rows, columns)
        last_columns, ends = np.maximum.accumulate(last_columns), [0]
        while ends[-1] < count:
            ends.append(min(max(last_columns[ends[-1] - 1] + 1 if ends[-1] else 0, ends[-1] + _MIN_BLOCK_SIZE), count))
        self._strips: list[tuple[int, int, int, NDArray]] = []
        """For each block: its start and stop, the stop of the next block, and the matrix [inverse, -coupling]."""
        schur_update: NDArray | float = 0.0
        for start, stop, end in zip(ends, ends[1:], [*ends[2:], count], strict=False):
            entries, size = np.flatnonzero((rows >= start) & (rows < stop) & (columns >= start)), stop - start
            flat_indices = (rows[entries] - start) * (end - start) + columns[entries] - start
            strip = np.bincount(flat_indices, values[entries], size * (end - start)).reshape(size, -1)
            inverse = np.linalg.inv(strip[:, :size] - schur_update)
            coupling = inverse @ strip[:, size:]
            schur_update = strip[:, size:].T @ coupling
            self._strips.append((start, stop, end, _to_float32(np.hstack([inverse, -coupling]))))

    def solve(self, right_hand_sides: NDArray) -> NDArray:
        """Return the solutions (count, unknowns) for `right_hand_sides` (count, unknowns)."""
        values = np.ascontiguousarray(right_hand_sides.take(self._order, axis=1).T)
        for start, stop, end, strip in self._strips[:-1]:
            values[stop:end] += strip[:, stop - start :].T @ values[start:stop]
        for start, stop, end, strip in self._strips[::-1]:
            values[start:stop] = strip @ values[start:end]
        return np.ascontiguousarray(values.take(self._ranks, axis=0).T)


def _to_float32(values: NDArray) -> NDArray:
    # Denormal numbers would slow the products many times over.
    return np.where(abs(values) < 1e-12, 0, values).astype(np.float32)
