import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from spectrum_cases import joint_covariance, measured

import dis_framework as disfw

WIDTHS = measured(0).binning.sizes


def shape(spectrum):
    return spectrum.normalised() if isinstance(spectrum, disfw.Spectrum) else spectrum / (spectrum @ WIDTHS)


# Each works on spectra and on plain arrays.
FORMULAS = [
    lambda a, b: a + b,
    lambda a, b: 3 - a / b,
    lambda a, b: np.arange(1, 5) * a * b / 2,
    lambda a, b: (a - b) / (a + b),
    lambda a, b: (a + b - a) / sum([a, a, b]),
    lambda a, b: shape(a + 2 * b) / shape(a),
]


def slopes(formula, values):
    steps = 1e-5 * np.eye(len(values))
    return (
        np.transpose([formula(*np.split(values + h, 2)) - formula(*np.split(values - h, 2)) for h in steps])
        / 2e-5
    )


@given(st.sampled_from(FORMULAS), st.integers(0, 1000))
def test_arithmetic_carries_every_source_as_numerical_derivatives_do(formula, seed):
    a, b = measured(seed), measured(seed + 1)
    found, jacobian = formula(a, b), slopes(formula, np.r_[a.values, b.values])

    def check(actual, expected):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-7 * abs(expected).max() + 1e-10)

    check(found.values, formula(a.values, b.values))
    check(found.truth, formula(a.truth, b.truth))
    check(found.simulation, formula(a.simulation, b.simulation))
    check(found.covariance, jacobian @ joint_covariance([a, b]) @ jacobian.T)
    check(found.errors**2, found.covariance.diagonal())
    check(
        found.apart["simulation"],
        jacobian @ block_diag(a.apart["simulation"], b.apart["simulation"]) @ jacobian.T,
    )
    for side in (0, 1):
        check(found.sides["scale"][side], jacobian @ np.r_[a.sides["scale"][side], b.sides["scale"][side]])


def test_a_systematic_cancels_only_under_one_name():
    a, b = measured(1), measured(2)
    np.testing.assert_allclose((a / b).shifts["luminosity"], 0, atol=1e-15)
    ratio = a / b.renamed({"luminosity": "other"})
    np.testing.assert_allclose(ratio.shifts["luminosity"], 0.02 * ratio.values)
    np.testing.assert_allclose(ratio.shifts["other"], -0.02 * ratio.values)
    assert (ratio.quantity, ratio.unit) == ("ratio", "")


def test_a_spectrum_stays_itself_through_selections_conversions_and_pickling():
    a = measured(1)
    one, other = pickle.loads(
        pickle.dumps([a.select([3, 1]), a.converted("born", "nb", 1e-3).select([1, 3])])
    )
    ratio = one / other
    np.testing.assert_allclose(ratio.values, 1000)
    np.testing.assert_allclose(ratio.errors, 0, atol=1e-6)
    assert ratio.unit == "pb/(nb)"


def test_a_shape_has_the_scatter_of_normalised_toys():
    events = measured(4, quantity="events", unit="")
    found = events.normalised()
    toys = np.random.default_rng(0).multivariate_normal(events.values, events.covariance, 20_000)
    toys = toys / toys.sum(axis=1, keepdims=True) / WIDTHS
    assert found.values @ WIDTHS == pytest.approx(1)
    np.testing.assert_allclose(found.errors, toys.std(axis=0), rtol=0.03)
    assert disfw.compare(found, toys[0]).ndf == 3
    assert measured(1, disfw.Binning.grid(q2=[1, 2, 3])).normalised().unit == "1/GeV^2"


def test_rows_are_matched_by_place_whatever_their_order():
    ours = measured(1, disfw.Binning.grid(x=[0.1, 0.2, 0.3], q2=[10, 20, 30]), "reduced", "")
    theirs = disfw.Spectrum.at_points(
        {"q2": [25, 15, 25.001, 15], "x": [0.25, 0.25, 0.15, 0.15]}, [4, 2, 3, 1], 0.1, quantity="reduced"
    )
    np.testing.assert_allclose((ours / theirs).values, ours.values / [1, 2, 3, 4])
    np.testing.assert_array_equal(ours.matching(theirs.select([0, 3])).values, ours.values[[0, 3]])
    assert theirs.hist.values().tolist() == [4, 2, 3, 1]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: a + a.select([0, 1, 3]), r"only the first spectrum has row 3 \(0.05 ≤ x < 0.1\)"),
        (lambda a: a / measured(2, disfw.Binning.grid(y=[0, 1])), "in x and another in y"),
        (lambda a: a.select([0, 1]) / a.select([0, 1, 1]), "row 3 .* of the second spectrum repeats"),
        (lambda a: a + a.converted("differential", "nb", 1e-3), r"\[pb\] and differential \[nb\]"),
        (lambda a: a / (a * [1, 0, 1, 1]), "zero in row 2"),
        (lambda a: a * [1, 2], "each of the 4 rows"),
        (lambda a: a * [1, np.nan, 1, 1], "row 2"),
        (lambda a: (a / a).normalised(), "not ratio"),
        (lambda a: a.renamed({"lumi": "x"}), "unknown systematic"),
        (lambda a: a.renamed({"scale": "luminosity"}), "same name"),
        (lambda a: a.with_systematic("scale", 0.1), "already"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(disfw.InputError, match=message):
        mistake(measured(1))


def test_it_shows_itself_with_names_as_text():
    table = disfw.Spectrum.at_points({"<b>": np.arange(100)}, np.ones(100), 0.5, name="<script>")
    page = table._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<b>" not in page
    assert "and 40 more" in page
    assert repr(table).splitlines()[1].split() == ["<b>", "=", "0", "1", "0.5", "0.5"]
