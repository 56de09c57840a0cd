"""Pagination of a long list of shapes."""

from collections.abc import Callable
from math import ceil

from PySide6.QtWidgets import QWidget

from shapelearn_app.widgets.controls import create_button, create_row

_SHAPES_PER_PAGE = 8


def get_page_indices(page_index: int, shape_count: int) -> range:
    """Return the indices of the shapes on page `page_index`, which wraps around after the last page."""
    page_count = ceil(shape_count / _SHAPES_PER_PAGE)
    return range(shape_count)[page_index % page_count * _SHAPES_PER_PAGE :][:_SHAPES_PER_PAGE]


def create_pagination_buttons(advance_page: Callable[[int], object]) -> QWidget:
    return create_row(
        create_button("‹ Previous", lambda: advance_page(-1)), create_button("Next ›", lambda: advance_page(1))
    )


class Paginator:
    """The current page index, and the buttons that change it."""

    def __init__(self, on_change: Callable[[], object]) -> None:
        self.page_index, self._on_change = 0, on_change
        self.buttons = create_pagination_buttons(self.advance_page)

    def advance_page(self, offset: int) -> None:
        self.page_index += offset
        self._on_change()

    def get_visible_indices(self, shape_count: int) -> range:
        self.buttons.setEnabled(shape_count > _SHAPES_PER_PAGE)
        return get_page_indices(self.page_index, shape_count)
