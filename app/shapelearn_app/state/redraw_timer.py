"""The timer that schedules redraws while the worker is busy."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QObject, QTimer, Signal

_MAX_DRAWING_FRACTION = 0.07
_MIN_INTERVAL_SECONDS, _MAX_INTERVAL_SECONDS = 0.08, 1.5
_INITIAL_DELAY_SECONDS = 0.15
"""Shorter jobs show no progress, which avoids flicker."""


class RedrawTimer(QObject):
    """Emits `redraw_due` at a rate that limits drawing time, as software rendering competes with the worker."""

    redraw_due = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.drawing_seconds = 0.0
        self._drawing_seconds_at_last_redraw, self._last_redraw_time = 0.0, 0.0
        self._timer = QTimer(self, interval=round(1000 * _MIN_INTERVAL_SECONDS / 2))
        self._timer.timeout.connect(self._emit_if_due)

    @contextmanager
    def measure_drawing(self) -> Iterator[None]:
        """Add the duration of the block to `drawing_seconds`. Nested blocks are counted once."""
        start_time, previous_seconds = time.perf_counter(), self.drawing_seconds
        try:
            yield
        finally:
            self.drawing_seconds = previous_seconds + time.perf_counter() - start_time

    def set_running(self, is_running: bool) -> None:
        if not is_running:
            self._timer.stop()
        elif not self._timer.isActive():
            self._drawing_seconds_at_last_redraw, self._last_redraw_time = (
                self.drawing_seconds,
                time.perf_counter() + _INITIAL_DELAY_SECONDS - _MIN_INTERVAL_SECONDS,
            )
            self._timer.start()

    def _emit_if_due(self) -> None:
        interval_seconds = min(
            max(
                (self.drawing_seconds - self._drawing_seconds_at_last_redraw) / _MAX_DRAWING_FRACTION,
                _MIN_INTERVAL_SECONDS,
            ),
            _MAX_INTERVAL_SECONDS,
        )
        if time.perf_counter() - self._last_redraw_time >= interval_seconds:
            self._drawing_seconds_at_last_redraw, self._last_redraw_time = self.drawing_seconds, time.perf_counter()
            with self.measure_drawing():
                self.redraw_due.emit()
