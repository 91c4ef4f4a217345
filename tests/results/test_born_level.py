"""The Born level by a theory or a Born sample, charged current, chosen points, and the theory beside them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.measure.spectra.cross_section import chosen_points

BEAMS = disfw.Beams(27.5, 920, 0, "e+")
Y = {"y": [0.05, 0.8]}
GRID = {"x": [0.01, 0.03, 0.1, 0.4], "q2": [800, 2000, 5000, 20_000]}
BORN = {"isr": False, "running_alpha": False}


def generate(count, seed, beams=BEAMS, detector="zeus-gaussian", **options):
    return disfw.simulate(count, beams, detector=detector, seed=seed, **{"q2_min": 400} | options)


def measure(samples, truth=GRID, method="isigma", **changes):
    samples = {
        name: {"role": "simulation" if name == "mc" else name} | (s if isinstance(s, dict) else {"events": s})
        for name, s in samples.items()
    }
    settings = {"methods": [method], "selection": Y, "phase_space": Y, "studies": False}
    return disfw.run(
        disfw.Analysis(samples=samples, measurements={"m": {"truth": truth}}, **settings | changes)
    )


def fitted_scale(spectrum, expected):
    weights = np.linalg.solve(spectrum.covariance, expected)
    return weights @ spectrum.values / (weights @ expected)


@pytest.fixture(scope="module")
def samples():
    return {"data": generate(300_000, 1), "mc": generate(500_000, 2)}


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.slow
def test_the_running_that_the_data_have_is_divided_out(samples, running):
    result = measure(samples | {"data": generate(300_000, 1, running_alpha=running)})
    reduced = result["m", "isigma"].reduced
    assert fitted_scale(reduced, disfw.theory("allm97").reduced(*reduced.points.T, BEAMS)) == pytest.approx(
        1, abs=0.012
    )
    assert ("running of α" in result["m", "isigma"].corrections) == running


def test_the_theory_stands_beside_every_level_and_tells_z_exchange_from_none(samples):
    result = measure(samples | {"data": generate(300_000, 1, theory="herapdf2.0")})
    for model, fits in (("allm97", False), ({"name": "herapdf2.0"}, True)):
        redone = result.redo(cross_section={"model": model})
        outcome = redone["m", "isigma"]
        chi2 = [outcome.comparison(spectrum).chi2 for spectrum in outcome.spectra]
        assert (outcome.comparison(outcome.reduced).p_value > 0.01) == fits
        np.testing.assert_allclose(chi2, 4 * [disfw.compare(outcome.born, disfw.theory(model)).chi2])
    assert "HERAPDF2.0" in outcome.corrections


@pytest.mark.slow
def test_charged_current_against_the_quarks_that_made_it():
    data, mc = (generate(300_000, seed, current="charged") for seed in (1, 2))
    result = measure({"data": data, "mc": mc}, method="jb")
    reduced = result["m", "jb"].reduced
    expected = disfw.theory("herapdf2.0").reduced(*reduced.points.T, BEAMS, "charged")
    assert reduced.current == "charged"
    assert len(expected) > 5
    assert fitted_scale(reduced, expected) == pytest.approx(1, abs=0.012)
    assert abs((reduced.values - expected) / reduced.errors).max() < 3.5

    plain = generate(500_000, 3, current="charged", isr=False)
    by_sample = measure({"data": data, "mc": mc, "born": plain}, method="jb")["m", "jb"].reduced
    assert fitted_scale(by_sample, expected) == pytest.approx(1, abs=0.012)


def test_events_without_a_lepton_are_not_taken_for_charged_current(samples):
    hadrons = samples["mc"][:50_000].with_columns(lepton_energy=np.full(50_000, np.nan))
    result = measure({"mc": replace(hadrons, origin=replace(hadrons.origin, current=None))}, method="jb")
    assert result["m", "jb"].spectrum.quantity == "differential"
    assert "Set current" in repr(result["m", "jb"])
    told = result.redo(cross_section={"current": "neutral"})["m", "jb"].reduced
    np.testing.assert_allclose(told.values, measure({"mc": hadrons}, method="jb")["m", "jb"].reduced.values)


def test_bins_beyond_the_theory_are_not_reported():
    mc, bins = generate(100_000, 1, disfw.Beams(5, 41), q2_min=1), {"x": [0.003, 0.03], "q2": [1.5, 3, 6]}
    outcome = measure({"mc": mc}, bins, cross_section={"model": "herapdf2.0"})["m", "isigma"]
    assert outcome.reduced.binning.lower.tolist() == [[0.003, 3]]
    assert "beyond the range of HERAPDF2.0" in repr(outcome)


def test_runs_at_two_beam_energies_share_the_chosen_points(samples):
    chosen = {"points": {"m": {"x": np.array([0.02, 0.05, 0.18]), "q2": [1200, 3000, 8000]}}}
    lower = {"mc": generate(300_000, 4, replace(BEAMS, hadron=575))}
    outcomes = [measure(each, cross_section=chosen)["m", "isigma"] for each in (samples, lower)]
    for outcome in outcomes:
        assert abs(disfw.compare(outcome.reduced, disfw.theory("allm97")).pulls[0]).max() < 3.5
    high, low = ({*map(tuple, outcome.reduced.points.tolist())} for outcome in outcomes)
    assert low == {(0.05, 1200), (0.18, 1200), (0.18, 3000), (0.18, 8000)}
    assert low < high
    assert "their point lies outside the phase space" in repr(outcomes[1])


@given(st.lists(st.floats(0.01, 0.99), min_size=1, max_size=6), st.randoms())
def test_each_bin_takes_the_value_inside_it(places, random):
    values = (np.arange(len(places)) + places).tolist()
    binning = disfw.Binning.grid(x=np.arange(len(places) + 1), q2=[1, 2, 3])
    points = chosen_points(binning, {"x": [*random.sample(values, len(values)), -5, 99]})
    np.testing.assert_array_equal(points, np.c_[2 * values, np.full(len(binning), np.nan)])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "herapdf"}, r"cross_section.model: .*Did you mean 'herapdf2.0'"),
        ({"points": {"n": {"x": [0.02]}}}, "unknown measurement"),
        ({"points": {"m": {"y": [0.02]}}}, "unknown axis 'y'"),
        ({"points": {"m": {"x": [0.02, 0.2]}}}, r"one value of x, and \[0.03 ≤ x < 0.1.* has none"),
        ({"points": {"m": {"x": [0.02, 0.05, 0.2, 0.3]}}}, "has 2"),
    ],
)
def test_mistakes_in_the_settings(samples, settings, message):
    with pytest.raises(disfw.InputError, match=message):
        measure({"mc": samples["mc"][:20_000]}, cross_section=settings)["m", "isigma"]


def transverse_momentum(kinematics, side):
    return np.sqrt(kinematics.q2 * (1 - kinematics.y))


@pytest.mark.parametrize(("in_born", "in_simulation"), [(True, True), (False, True), (False, False)])
@pytest.mark.slow
def test_a_born_sample_corrects_any_observable_whatever_its_alpha(samples, in_born, in_simulation):
    edges, reference = [25, 35, 50, 100], generate(1_000_000, 5, **BORN)
    more = {
        "mc": generate(500_000, 2, running_alpha=in_simulation),
        "born": generate(500_000, 3, isr=False, running_alpha=in_born),
    }
    outcome = measure(samples | more, {"pt": edges}, observables={"pt": transverse_momentum})["m", "isigma"]
    true = reference.true_kinematics
    counts = np.histogram(transverse_momentum(true, None)[(true.y > 0.05) & (true.y < 0.8)], edges)[0]
    expected = counts * reference.origin.cross_section / len(reference) / np.diff(edges)
    assert fitted_scale(outcome.born, expected) == pytest.approx(1, abs=0.012)
    assert fitted_scale(outcome.differential, expected) > 1.05


@pytest.mark.parametrize(("definition", "cone", "method"), [("hadronic", 0.4, "isigma"), ("lepton", 0, "el")])
@pytest.mark.slow
def test_a_generator_that_cuts_on_the_bare_lepton_gives_the_same_born_level(definition, cone, method):
    """Its cut loses 2% of the events at the hadronic vertex, and the lepton's variables move 10% of them."""
    data, whole, bare = (
        generate(600_000, seed, q2_min=250, detector="perfect", cone=size)
        for seed, size in ((1, cone), (2, cone), (2, 0))
    )
    lepton = disfw.reconstruct(bare, "el")
    truth = {f"true_{name}": getattr(lepton, name) for name in ("x", "y", "q2") if definition == "lepton"}
    kept = lepton.valid & (lepton.q2 > 400)
    facts = {"truth_definition": definition, "generator_cut": "lepton", "q2_range": (400, np.inf)}
    facts["generated"] = int(kept.sum())
    origin = replace(whole.origin, cross_section=whole.origin.cross_section * kept.mean(), **facts)
    cut = replace(whole.with_columns(true_q2_generated=lepton.q2, **truth)[kept], origin=origin)
    samples = {"data": data.with_columns(**dict.fromkeys(f"true_{name}" for name in data.truth))}
    samples["born"] = generate(300_000, 3, detector="perfect", **BORN)
    region = {"y": [0.05, 0.6], "q2": {"min": 600}}
    cuts = {"selection": region | {"delta": [45, 65]}, "phase_space": region}
    found, expected = (
        measure(
            samples | {"mc": mc},
            {"q2": [600, 1000, 3000]},
            method,
            reweight=False,
            unfolding="bin-by-bin",
            **cuts,
        )["m", method].born.values
        for mc in (cut, whole)
    )
    np.testing.assert_allclose(found, expected, rtol=0.005)


@pytest.mark.slow
def test_the_errors_cover_the_statistics_of_both_samples():
    found, data = [], generate(30_000, 1, collinear=True)
    for seed in range(10, 90, 2):
        more = {"mc": generate(6000, seed, collinear=True), "born": generate(6000, seed + 1, **BORN)}
        born = measure({"data": data} | more, {"x": [0.005, 0.015, 0.04, 0.3]})["m", "isigma"].born
        found.append((born.values, born.errors**2 - born.statistical_errors**2))
    values, variances = np.moveaxis(found, 1, 0)
    assert np.sqrt(np.mean(values.var(axis=0, ddof=1) / variances.mean(axis=0))) == pytest.approx(1, abs=0.2)


def test_born_samples_that_would_give_a_wrong_number(samples):
    mc, born = samples["mc"][:40_000], generate(40_000, 3, **BORN)

    def outcome(born, mc=mc, **changes):
        return measure({"mc": mc, "born": born}, {"x": [0.01, 0.1]}, **changes)["m", "isigma"]

    foreign = replace(born, origin=disfw.Origin("", born.origin.cross_section, born.origin.q2_range))
    for found, reason in (
        (outcome(generate(40_000, 3)), "has hard photons"),
        (
            outcome(generate(40_000, 3, q2_min=300, **BORN)),
            "covers Q² from 300 to inf GeV², and the simulation from 400",
        ),
        (outcome(born, replace(mc, origin=replace(mc.origin, generator_cut="lepton"))), "keep q2 above 600"),
        (outcome(foreign), "does not say whether α runs"),
    ):
        assert found.born is None
        assert reason in repr(found)
    told = outcome(foreign, cross_section={"born_alpha": "fixed"})
    np.testing.assert_allclose(told.born.values, outcome(born).born.values)
