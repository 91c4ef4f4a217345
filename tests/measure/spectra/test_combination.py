import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from iminuit import Minuit
from spectrum_cases import joint_covariance, measured, table_with_sources

import dis_framework as disfw
from dis_framework.physics.structure import propagator, y_plus

ALLM = disfw.theory("allm97")


def reduced(beams, values, errors=0.01, x=(2e-4, 4e-4), q2=8.0, **more):
    points = {"x": x, "q2": q2}
    facts = {"quantity": "reduced", "beams": beams, "current": "neutral"}
    return disfw.Spectrum.at_points(points, values, errors, **facts | more)


def test_the_average_is_haveragers(reference_data):
    folder = reference_data / "theory/combination"
    found = disfw.combine([disfw.read_xfitter(folder / f"{name}.dat") for name in ("hera1", "h1", "zeus")])
    q2, x, average, *_, error = np.loadtxt(folder / "average.txt", skiprows=2).T
    ours, theirs = np.lexsort([found.spectrum.at("x"), found.spectrum.at("q2")]), np.lexsort([x, q2])
    assert abs((found.spectrum.values[ours] - average[theirs]) / error[theirs]).max() < 0.01
    np.testing.assert_allclose(found.spectrum.errors[ours], error[theirs], rtol=1e-3)
    assert (found.chi2, found.ndf) == (pytest.approx(177.05, abs=0.05), 145 + 138 + 69 - len(x))
    for line in (folder / "shifts.txt").read_text().splitlines():
        _, name, shift, size, _ = line.split()
        assert found.shifts[name] == pytest.approx((float(shift), float(size)), abs=0.006)


def test_the_fit_is_the_minimum_over_values_and_systematics():
    parts, rows = [measured(1), measured(2).select([3, 0, 1])], [[0, 1, 2, 3], [3, 0, 1]]
    found = disfw.combine(parts, scale_errors=False)
    names = list(found.shifts)

    def residuals(fitted):
        for part, own in zip(parts, rows, strict=True):
            moved = sum(b * part.shifts.get(name, 0) for name, b in zip(names, fitted[4:], strict=True))
            yield part.values + moved - fitted[own], sum(part.covariances.values())

    def chi2(fitted):
        return sum(r @ np.linalg.solve(c, r) for r, c in residuals(fitted)) + fitted[4:] @ fitted[4:]

    minuit = Minuit(chi2, np.r_[parts[0].values, np.zeros(len(names))]).migrad().hesse()
    assert found.chi2 == pytest.approx(minuit.fval, abs=1e-3)
    values, errors = np.transpose(list(found.shifts.values()))
    np.testing.assert_allclose(np.r_[found.spectrum.values, values], minuit.values, atol=0.01)
    np.testing.assert_allclose(errors, minuit.errors[4:], rtol=1e-3)
    np.testing.assert_allclose(found.spectrum.covariance, np.array(minuit.covariance)[:4, :4], rtol=0.01)
    for pulls, (r, c) in zip(found.pulls, residuals(np.array(minuit.values)), strict=True):
        np.testing.assert_allclose(pulls, r / np.sqrt(c.diagonal()), atol=0.02)
    assert set(found.spectrum.sides) == {"scale"}
    assert set(found.spectrum.apart) == {"simulation"}


def test_counts_average_to_their_mean_unless_their_errors_are_declared_constant():
    parts = [disfw.Spectrum.at_points({"x": [1]}, [n], n**0.5, quantity="events") for n in (4, 9, 17)]
    assert disfw.combine(parts).spectrum.values == pytest.approx(10)
    constant = [replace(part, additive=frozenset({"data"})) for part in parts]
    assert disfw.combine(constant).spectrum.values == pytest.approx(3 / (1 / 4 + 1 / 9 + 1 / 17))


@given(st.integers(0, 999), st.integers(0, 4))
def test_diagonal_tables_average_as_their_joint_covariance_says(seed, sources):
    rng = np.random.default_rng(seed)
    rows = [np.arange(8), rng.permutation(8)[:5], rng.permutation(8)[:3]]
    parts = [table_with_sources(seed + i, 8, sources).select(each) for i, each in enumerate(rows)]
    design, inverse = np.eye(8)[np.concatenate(rows)], np.linalg.inv(joint_covariance(parts))
    covariance = np.linalg.inv(design.T @ inverse @ design)
    weights, values = covariance @ design.T @ inverse, np.concatenate([part.values for part in parts])
    fit = disfw.combine(parts, scale_errors=False)
    average, residuals = fit.spectrum, values - design @ weights @ values
    np.testing.assert_allclose(average.values, weights @ values)
    np.testing.assert_allclose(average.errors**2, covariance.diagonal())
    np.testing.assert_allclose(average.covariance, covariance, atol=1e-15)
    assert (fit.chi2, fit.ndf) == (pytest.approx(residuals @ inverse @ residuals), 8)
    # An average is as far from one of its parts as their variances differ, and can be averaged again.
    np.testing.assert_allclose((parts[0] - average).covariance, parts[0].covariance - covariance, atol=1e-15)
    other = table_with_sources(seed + 3, 8, sources)
    differences = average.values - other.values
    apart = np.hstack([np.eye(8), -np.eye(8)])
    expected = differences @ np.linalg.solve(
        apart @ joint_covariance([average, other]) @ apart.T, differences
    )
    assert disfw.combine([average, other], scale_errors=False).chi2 == pytest.approx(expected)


def test_the_most_rows_are_averaged_without_a_matrix_of_them():
    tables = [table_with_sources(seed, 3000, 120) for seed in (1, 2)]
    tracemalloc.start()
    errors = disfw.combine(tables).spectrum.errors
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (errors < tables[0].errors).all()
    assert peak < 6000 * 3000 * 8


def test_a_join_forgets_limits_that_only_repeat_the_bins():
    low, high = (
        measured(seed, disfw.Binning.grid(q2=ends), phase_space={"q2": ends, "y": (0, 0.5)})
        for seed, ends in enumerate([(10, 20), (20, 40)])
    )
    assert disfw.join([low, high]).phase_space == {"y": (0, 0.5)}
    with pytest.raises(disfw.InputError, match="limits of q2"):
        disfw.join([low, replace(high, phase_space={"q2": (30, 40), "y": (0, 0.5)})])


def test_an_average_remembers_its_parts():
    a, b = (disfw.Spectrum.at_points({"x": [1]}, [value], error) for value, error in ((3, 1), (5, 2)))
    assert disfw.compare(disfw.combine([a, b]).spectrum, a).chi2 == pytest.approx(4 / 5)


@given(st.integers(0, 1000))
def test_chi2_is_that_of_the_joint_covariance(seed):
    parts = [measured(seed, quantity="ratio"), measured(seed + 1, quantity="ratio")]
    prediction = np.random.default_rng(seed).uniform(5, 20, 8)
    prediction[seed % 8] = np.nan
    used = np.isfinite(prediction)
    residuals = (np.r_[parts[0].values, parts[1].values] - prediction)[used]
    found = disfw.compare(parts, prediction)
    assert found.chi2 == pytest.approx(
        residuals @ np.linalg.solve(joint_covariance(parts)[used][:, used], residuals)
    )
    assert found.ndf == 7
    assert "rows not used: 1, which lie beyond the prediction's range" in repr(found)


def test_joined_parts_keep_their_correlations():
    a, b = measured(1), measured(2)
    np.testing.assert_allclose(disfw.join([a.select([0]), a.select([1, 2, 3])]).covariance, a.covariance)
    np.testing.assert_allclose(disfw.join([a, b]).covariance, joint_covariance([a, b]))


def test_a_normalisation_error_is_a_share_of_the_prediction():
    data = reduced("27.6x920", [0.8, 0.8], 1e-3).with_systematic("luminosity", 0.1)
    found = disfw.compare(data, 1.0)
    assert found.chi2 == pytest.approx(4, rel=1e-3)
    assert found.shifts["luminosity"].value == pytest.approx(2, rel=1e-3)
    assert found.p_value == pytest.approx(np.exp(-2), rel=1e-3)


def test_a_theory_is_averaged_over_the_part_of_a_bin_inside_the_phase_space():
    beams = disfw.Beams(27.6, 920)
    facts = {"beams": beams, "current": "neutral", "phase_space": {"y": (0.1, 0.5)}}
    data = measured(1, disfw.Binning.grid(q2=[100, 200]), "born", "pb/GeV^2", **facts)
    steps = (np.arange(400) + 0.5) / 400
    y, q2 = np.meshgrid(0.1 + 0.4 * steps, 100 + 100 * steps)
    x = q2 / (y * beams.s)
    expected = 0.4 * np.mean(propagator(x, q2) * y_plus(y) * ALLM.reduced(x, q2, beams) * x / y)
    assert disfw.compare(data, ALLM).predictions[0] == pytest.approx(expected, rel=1e-4)


def test_moving_a_theorys_own_values_gives_its_values_there():
    theory, x = disfw.theory("herapdf2.0"), np.array([0.2, 0.4])
    data = reduced("27.5x820,e+", theory.reduced(x, 9000, "27.5x820,e+"), x=x, q2=9000)
    moved = disfw.move(data, theory, {"q2": 12000}, "27.5x920")
    np.testing.assert_allclose(moved.values, theory.reduced(x, 12000, "27.5x920"))
    np.testing.assert_allclose(moved.errors / moved.values, data.errors / data.values)
    assert disfw.compare(moved, theory).chi2 == pytest.approx(0, abs=1e-12)


def test_a_theorys_cross_sections_separate_into_its_structure_functions():
    theory, x, q2 = disfw.theory("herapdf2.0"), np.array([2e-4, 0.1]), np.array([8, 4000])
    runs = [reduced(b, theory.reduced(x, q2, b), x=x, q2=q2) for b in ("27.5x460", "27.5x575", "27.5x920")]
    runs.append(reduced("27.5x920", [9.0], x=0.5))
    found, expected = disfw.structure_functions(runs, theory), theory.structure_functions(x, q2, "27.5x920")
    np.testing.assert_allclose([found.f2.values, found.fl.values], expected[:2], rtol=1e-8)
    assert found.ndf == 2
    assert np.isnan(found.pulls[3]).all()
    with pytest.raises(disfw.InputError, match="xF₃ matters at Q² = 4000"):
        disfw.structure_functions(runs)


def test_two_energies_give_the_slope_and_intercept_of_a_line():
    low, high = reduced("27.6x460", [0.9, 1.0]), reduced("27.6x920", [1.0, 1.01])
    y = [8 / (run.at("x") * run.beams.s) for run in (low, high)]
    first, second = (each**2 / y_plus(each) for each in y)
    fl = (high - low) / (first - second)
    found = disfw.structure_functions([low, high])
    np.testing.assert_allclose(found.fl.values, fl.values)
    np.testing.assert_allclose(found.fl.errors, 0.01 * 2**0.5 / (first - second))
    # Only with their correlation do F₂ and F_L give a measured cross section's error back.
    again = found.f2 - found.fl * first
    np.testing.assert_allclose(again.errors, 0.01)


def counts(values):
    return disfw.Spectrum.at_points({"x": [0.1, 0.2]}, values, np.sqrt(values), quantity="events")


def test_an_asymmetry_of_counts_has_the_textbook_error():
    same, opposite = np.array([1200.0, 400]), np.array([800.0, 500])
    found = disfw.asymmetry([counts(same), counts(opposite)], [(0.8, 0.5), (0.8, -0.5)], [3, 3])
    raw = (same - opposite) / (same + opposite)
    np.testing.assert_allclose(found.values, raw / 0.4)
    np.testing.assert_allclose(found.errors, np.sqrt((1 - raw**2) / (same + opposite)) / 0.4)


def test_four_helicity_states_free_it_of_single_spin_asymmetries():
    states, luminosities = [(0.8, 0.7), (0.75, -0.6), (-0.7, 0.65), (-0.8, -0.7)], [1, 3, 2, 0.5]
    sets = [
        counts(size * np.array([1e4, 1e3]) * (1 + 0.1 * e * p + 0.05 * e - 0.02 * p)).with_systematic(
            "all", 0.1
        )
        for (e, p), size in zip(states, luminosities, strict=True)
    ]
    found = disfw.asymmetry(sets, states, luminosities)
    np.testing.assert_allclose(found.values, 0.1)
    np.testing.assert_allclose(found.shifts["all"], 0, atol=1e-14)
    cross_sections = [
        s.converted("differential", "pb", 1 / size) for s, size in zip(sets, luminosities, strict=True)
    ]
    np.testing.assert_allclose(disfw.asymmetry(cross_sections, states).errors, found.errors)


def test_a_nuclear_ratio_keeps_only_what_the_targets_do_not_share():
    gold, proton = (
        reduced(beams, values, 0.0, x=(0.01, 0.1))
        .with_systematic("energy", 0.05)
        .with_systematic(beams, 0.01)
        for beams, values in (("10x100,Au197", [0.5, 0.4]), ("10x100", [0.625, 0.4]))
    )
    ratio = disfw.nuclear_ratio(gold, proton)
    np.testing.assert_allclose(ratio.values, [0.8, 1])
    np.testing.assert_allclose(ratio.errors, ratio.values * 0.01 * 2**0.5)


ONE, SHIFTED = reduced("27.6x920", [1, 1]), disfw.Binning.grid(x=[0.01, 0.02, 0.06])
TWO = [counts([4, 4]), counts([5, 5])]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: disfw.combine([ONE, ONE]), "given twice"),
        (lambda: disfw.combine([measured(i, data_set="run") for i in (1, 2)]), "same events"),
        (lambda: disfw.combine([ONE, reduced("27.6x820", [1, 1])]), "beams differ"),
        (lambda: disfw.combine([ONE, reduced("27.6x920", [1, 1], quantity="f2")]), "f2 and reduced"),
        (lambda: disfw.combine([ONE, reduced("27.6x920", [1, 1], q2=9)]), r"row 1 \(x = 0.0002, q2 = 8\)"),
        (lambda: disfw.combine([measured(1), measured(2, SHIFTED)]), r"row 2 \(0.02 ≤ x < 0.06\) overlaps"),
        (lambda: disfw.combine([measured(i, phase_space={"y": (0, i / 2)}) for i in (1, 2)]), "phase spaces"),
        (lambda: disfw.combine([ONE, reduced("27.6x920", [1, 1], [0.1, 0])]), "x = 0.0004.* has no error"),
        (lambda: disfw.combine([]), "list of spectra"),
        (lambda: disfw.compare(replace(ONE, beams=None), ALLM), "beams"),
        (
            lambda: disfw.compare(measured(1, beams=ONE.beams, current="neutral"), ALLM),
            "this is differential",
        ),
        (lambda: disfw.compare(ONE, [1, 2, 3]), "each of the 2 rows"),
        (lambda: disfw.move(ONE, ALLM, {"x": [1e-6, 0.1]}), "row 1 .* outside"),
        (lambda: disfw.structure_functions([ONE, reduced("27.6x920", [1, 1])]), "no other beam energy"),
        (
            lambda: disfw.structure_functions([ONE, reduced("27.6x200", [1, 1])]),
            "spectrum 2: row 1 .* y above",
        ),
        (lambda: disfw.asymmetry(TWO, [0.7, -0.7]), "luminosities"),
        (lambda: disfw.asymmetry(TWO, [70, -70], [1, 1]), "unlike 70"),
        (lambda: disfw.asymmetry(TWO, [(0.7, 0.7), (-0.7, -0.7)], [1, 1]), "the same in all"),
        (lambda: disfw.asymmetry(TWO, [0.7], [1, 1]), "each of the 2"),
        (lambda: disfw.nuclear_ratio(reduced("27.6x400,Au197", [1, 1]), ONE), "one √s"),
        (lambda: disfw.nuclear_ratio(ONE, reduced("27.6x920,Au197", [1, 1])), "p over Au197"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(disfw.InputError, match=message):
        mistake()


def test_a_comparison_says_what_it_lacks():
    points = {"x": [0.01, 0.01], "q2": [1, 100]}
    table = disfw.Spectrum.at_points(points, [1, 1], 0.1, quantity="reduced", current="neutral")
    with pytest.raises(disfw.InputError, match=r'needs the beams, which .* as in beams="27.5x920,e\+"$'):
        disfw.compare(table, "allm97")
