import numpy as np
import pytest

from analysis_cohorts import fit_outline_model, make_design, make_radii
from shapelearn import ShapelearnError
from shapelearn.stats.discriminant import fit_discriminant

TWO_GROUPS = list("aaaabbbb")
AGES = [31, 45, 52, 38, 61, 29, 47, 55]
MANY_COVARIATES = {f"c{k}": np.random.default_rng(k).normal(size=8) for k in range(9)}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"group": "aaaaaaaa"}, {}, "only one group, 'a'"),
        ({"group": "aaaaaaab"}, {}, "'b' in 'group' has only one subject"),
        ({"group": TWO_GROUPS, "person": "12345555"}, {"subject": "person"}, "'b' in 'group' has only one subject"),
        ({"group": TWO_GROUPS}, {"levels": ("a", "c")}, "No shape has 'c'.*a, b"),
        ({"group": TWO_GROUPS}, {"covariates": "age"}, "no column called 'age'.*group"),
        ({"group": TWO_GROUPS, "age": [3] * 8}, {"covariates": "age"}, "'age' is constant"),
        ({"group": TWO_GROUPS, "sex": "ffffffff"}, {"covariates": "sex"}, "'sex' is constant"),
        (
            {"group": TWO_GROUPS, **MANY_COVARIATES},
            {"covariates": tuple(MANY_COVARIATES)},
            "too many covariates for 8 subjects",
        ),
        (
            {"group": TWO_GROUPS, "site": "xxxxyyyy"},
            {"covariates": "site"},
            "'group' is collinear with the covariate 'site'",
        ),
        (
            {"group": TWO_GROUPS, "a": AGES, "b": np.multiply(AGES, 12)},
            {"covariates": ("a", "b")},
            "'b' is collinear with",
        ),
        ({"group": TWO_GROUPS, "age": [*AGES[:7], "5o"]}, {"covariates": "age"}, "'5o' for s07"),
        ({"group": ["ill"] * 4 + ["Ill"] * 2 + ["well"] * 2}, {}, "both 'Ill' and 'ill'"),
        ({"group": TWO_GROUPS, "person": "12344567"}, {"subject": "person"}, "varies within only 1 of 7 subjects"),
        ({"group": TWO_GROUPS, "person": "12341234"}, {"subject": "person", "paired": False}, "not independent"),
        ({"group": TWO_GROUPS}, {"paired": True}, "subject is required for a paired design"),
    ],
)
def test_invalid_design_error_names_the_cause(columns, options, message):
    with pytest.raises(ShapelearnError, match=message):
        make_design(options=options, **columns)


def test_constant_predictor_is_rejected():
    with pytest.raises(ShapelearnError, match="'age' is constant"):
        make_design(True, age=[0.1] * 7)


def test_missing_values_are_listed_and_decimal_commas_are_read():
    design = make_design(True, age=["1,5", "NA", "2,25", "3", "", "4,5", "6"])
    assert design.left_out == (("s01", "with no age"), ("s04", "with no age"))
    assert design.tested[:, 0].tolist() == [1.5, 2.25, 3, 4.5, 6]


def test_numeric_factor_is_encoded_as_indicators():
    columns = {"group": "ab" * 6, "site": [1, 1, 2, 2, 3, 3] * 2}
    assert [make_design(options={key: "Site"}, **columns).covariates.shape[1] for key in ("covariates", "factors")] == [
        1,
        2,
    ]


def test_a_paired_design_flips_whole_subjects_and_lists_the_unpaired():
    options = {"subject": "person", "covariates": "sex"}
    design = make_design(options=options, side="lrlrlrlrll", person="1122334451", sex="ffmmffmmff")
    assert (design.paired, [name for name, _ in design.left_out], design.names[0]) == (True, ["s08"], "s00 + s09")
    assert (design.sign_flips[:, ::2] == design.sign_flips[:, 1::2]).all()
    assert "already allows for sex" in design.notes[0]
    assert "only 16 ways" in design.notes[-1]


def test_sign_flips_are_constant_within_a_subject():
    design = make_design(True, {"subject": "person"}, year=[0, 1, 2] * 4, person=np.arange(12) // 3)
    signs = design.sign_flips.reshape(-1, 4, 3)
    assert (signs == signs[..., :1]).all()
    assert (signs < 0).any()


def test_repeat_scans_cannot_leak_across_folds():
    model, scores = fit_outline_model(np.repeat(make_radii(12, np.random.default_rng(0)), 4, axis=0))
    columns = {"group": np.arange(48) // 24, "person": np.arange(48) // 4}
    ungrouped, grouped = (
        fit_discriminant(make_design(options={"subject": subject}, **columns), model, scores)
        for subject in (None, "person")
    )
    assert ungrouped.p_value < 0.05 < grouped.p_value
    assert len(grouped.projections) == 12
