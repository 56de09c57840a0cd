"""The thesis's findings on the bump, checked with the benchmark code that draws their figures."""

import numpy as np
from thesis_bump import compare_origin_schemes, measure_objectives_under_noise


def test_only_trace_prefers_equal_spacing_and_other_objectives_increase_with_noise():
    trace, *other_objectives = measure_objectives_under_noise(10, (0, 0.2, 1, 4)).values()
    assert trace["equal"] < trace["ideal"]
    for objective in other_objectives:
        assert objective["ideal"] < objective["equal"]
        assert (np.diff(objective["curve"]) > 0).all()


def test_moving_origin_converges_faster_than_fixed_origin():
    traces = compare_origin_schemes(at_corner=False, evaluations=12_000, seed_count=1)
    assert traces["moving"][0][-1][1] < traces["fixed"][0][-1][1] < traces["equal"]
