import subprocess
import sys

import numpy as np
import pytest

from shapelearn import samples
from shapelearn.errors import ShapelearnError
from shapelearn.loading.samples import SAMPLES, sample_cohort
from shapelearn.preparation.outlines import estimate_closure


@pytest.mark.parametrize("name", SAMPLES)
def test_seed_determines_the_shapes(name):
    def generate_coordinates(seed):
        shapes = [subject.shape for subject in sample_cohort(name, 2, seed).subjects]
        return np.vstack([shape.values if name == "knees" else shape.points for shape in shapes])

    assert np.array_equal(generate_coordinates(1), generate_coordinates(1))
    assert not np.array_equal(generate_coordinates(1), generate_coordinates(2))


def test_bumps_differ_only_in_bump_position_and_start_point():
    curves = list(samples.bumps().values())
    tops = [curve.points[curve.points[:, 1] > 40.1] for curve in curves]
    tops = np.array([top[top[:, 0].argsort()].ravel() for top in tops])
    singular_values = np.linalg.svd(tops - tops.mean(axis=0), compute_uv=False)
    assert singular_values[1] < 1e-9 * singular_values[0]
    assert np.ptp([curve.signed_area for curve in curves]) < 1e-6
    assert len({tuple(curve.points[0]) for curve in curves}) > 5


def test_hands_are_open_and_have_no_self_intersection():
    for hand in samples.hands(30).values():
        assert estimate_closure(hand) is False
        z = hand.points @ (1, 1j)
        sides = (np.diff(z).conj()[:, None] * (z - z[:-1, None])).imag
        straddles = sides[:, :-1] * sides[:, 1:] < -1e-9
        assert not (straddles & straddles.T).any()


def test_organs_need_no_repair():
    for subject in sample_cohort("organs", 6).subjects:
        assert (subject.shape.genus, subject.repairs, subject.warnings) == (0, (), ())
        assert len(subject.contours) > 10


def test_unknown_sample_error_lists_valid_names():
    with pytest.raises(ShapelearnError, match="bumps, hands, organs"):
        sample_cohort("feet")


def test_importing_the_catalog_does_not_import_numpy():
    program = "import sys, shapelearn.samples.catalog; print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()
