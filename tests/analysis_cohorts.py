"""Synthetic outlines with a known correspondence, and designs for testing them."""

import numpy as np

from shapelearn.model import learn_model
from shapelearn.shapes.curve import make_segments
from shapelearn.stats.design_builder import build_design
from shapelearn.stats.hypothesis_options import HypothesisOptions

ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)


def make_radii(count, rng):
    orders = np.arange(2, 9)[:, None]
    waves = np.vstack([np.cos(orders * ANGLES), np.sin(orders * ANGLES)]) / np.vstack([orders, orders])
    return 1 + 0.3 * np.cos(2 * ANGLES) + 0.1 * np.sin(3 * ANGLES) + 0.02 * rng.normal(size=(count, 14)) @ waves


def make_outlines(radii):
    return radii[..., None] * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def fit_outline_model(radii):
    """Return the model of the outlines with `radii` (shapes, angles), and their scores."""
    model = learn_model(make_outlines(radii), make_segments(len(ANGLES), True), remove_size=False)
    return model, model.project(make_outlines(radii))


def make_design(numeric=False, options=None, **columns):
    """Return the design that tests the first of `columns`. `options` are fields of `HypothesisOptions`."""
    names = [f"s{index:02d}" for index in range(len(next(iter(columns.values()))))]
    texts = {title: dict(zip(names, map(str, values), strict=True)) for title, values in columns.items()}
    return build_design(
        HypothesisOptions(next(iter(columns)), **{"permutations": 99} | (options or {})), names, texts, numeric
    )
