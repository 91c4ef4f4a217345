"""Inputs that look right, and would give a wrong number if they were taken the obvious way."""

import numpy as np
import pytest
from scipy import integrate

import dis_framework as disfw
from dis_framework.measure.spectra.variations import shift_of
from dis_framework.physics.integration import integrals

GRID = {"m": {"truth": {"x": [0.01, 0.03, 0.1], "q2": [400, 800, 3000]}}}


def scaled(factor):
    return lambda events: events.with_columns(hfs_sigma=factor * events.measured["hfs_sigma"])


@pytest.mark.parametrize(
    ("systematic", "side", "sign"),
    [
        ({"kind": "hadron_energy", "up": 0.02, "down": 0}, 0, 1),
        ({"kind": "hadron_energy", "up": 0, "down": 0.02}, 1, -1),
        ({"kind": "luminosity", "up": 0.02, "down": 0}, 0, 1),
        ({"kind": "custom", "function": scaled(1.1), "down": scaled(1.1)}, 0, 1),
    ],
)
def test_a_one_sided_systematic_counts_whole(describe, events, systematic, side, sign):
    unbinned = {"u": {"truth": ["y"], "spectra": {"y": {"y": [0.1, 0.4, 0.9]}}}}
    keys = {"methods": ["sigma"], "systematics": {"s": systematic}, "unbinned": unbinned}
    result = disfw.run(describe({"events": events}, **keys))
    for spectrum in (result["x", "sigma"].events, result["u"].spectra["y"]):
        assert spectrum.shifts["s"].any()
        np.testing.assert_allclose(spectrum.shifts["s"], sign * spectrum.sides["s"][side])


def test_opposite_sides_count_half_their_span():
    up, down = np.array([[2.0, 0.1], [-1.0, 0.3]])
    np.testing.assert_allclose(shift_of([up, down], np.ones(2)), [1.5, -0.1])


@pytest.fixture(scope="module")
def by_beams(describe):
    def measure(beams, seed):
        sample = {"simulate": {"events": 20_000, "q2_min": 5}, "seed": seed}
        keys = {
            "measurements": {"m": {"truth": {"x": [0.01, 0.03, 0.1], "q2": [12, 40]}}},
            "systematics": {"L": {"kind": "luminosity", "size": 0.015}},
        }
        return disfw.run(describe(sample, beams=beams, **keys))["m", "da"].reduced

    beams = {"gold": "18x110,Au197", "proton": "18x110", "again": "18x110", "positron": "18x110,e+"}
    return {name: measure(text, seed) for seed, (name, text) in enumerate(beams.items())}


def systematic_share(spectrum):
    return np.linalg.norm(spectrum.shift_matrix, axis=0) / abs(spectrum.values)


def test_different_beams_have_different_luminosities(by_beams):
    gold, proton, again, positron = by_beams.values()
    ratio = disfw.nuclear_ratio(gold, proton)
    np.testing.assert_allclose(systematic_share(ratio), 0.015 * 2**0.5)
    np.testing.assert_allclose(systematic_share(positron / proton), 0.015 * 2**0.5)
    np.testing.assert_allclose(systematic_share(ratio * proton), 0.015)
    np.testing.assert_allclose(systematic_share(ratio / gold), 0.015)
    np.testing.assert_allclose(systematic_share(again / proton), 0, atol=1e-12)
    shared = [spectrum.renamed({"L": "monitor"}) for spectrum in (gold, proton)]
    np.testing.assert_allclose(systematic_share(disfw.nuclear_ratio(*shared)), 0, atol=1e-12)


@pytest.mark.parametrize("form", ["files", "samples", "joined", "alternative", "stated"])
def test_neutral_and_charged_current_are_two_processes(describe, tmp_path, form):
    both = {
        current: disfw.simulate(2000, "27.5x920", q2_min=5000, theory="herapdf2.0", current=current)
        for current in ("neutral", "charged")
    }
    for current, events in both.items():
        disfw.write(tmp_path / f"{current}.root", events)
    neutral, charged = ({"events": events} for events in both.values())
    keys = {
        "samples": {"samples": {"a": neutral, "b": charged}},
        "alternative": {"samples": {"a": neutral, "b": charged | {"role": "alternative"}}},
        "stated": {"samples": {"a": neutral}, "cross_section": {"current": "charged"}},
    }
    analysis = describe({"files": tmp_path / "*.root"}, methods=["jb"], **keys.get(form, {}))
    with pytest.raises(disfw.InputError, match="two processes"):
        disfw.read(tmp_path / "*.root") if form == "joined" else disfw.run(analysis)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ({"lepton_pdg": [-211, 211]}, [-211, 211]),
        ({"lepton_pdg": [211, -211, 2212]}, [-211, 211, 2212]),
        ({"lepton_pdg": 22}, [22]),
        ({"lepton_pdg": {"min": -211, "max": 211}}, [-211, 11, 22]),
        ({"lepton_pdg": {"values": [11, 2212]}}, [11, 2212]),
    ],
)
def test_a_list_of_codes_is_no_range(describe, events, tmp_path, written, kept):
    codes = np.resize([-211, 11, 22, 211, 2212], len(events))
    coded = events.with_columns(lepton_pdg=codes)
    result = disfw.run(describe({"events": coded}, selection=written, measurements={}))
    valid = disfw.reconstruct(events, "da").valid
    assert result.cut_flow("mc", "da")[-1].events == np.isin(codes[valid], kept).sum()
    result.save(tmp_path / "result.npz")
    assert disfw.load_result(tmp_path).cut_flow("mc", "da") == result.cut_flow("mc", "da")


def test_a_list_of_charges_is_ambiguous_unless_it_was_stored(describe, events):
    with pytest.raises(disfw.InputError, match=r"could be a list or a range; write \{ values = \[-1, 1\]"):
        describe({"events": events}, selection={"charge": [-1, 1]})
    stored = describe({"files": "a.root"}).to_dict() | {"selection": {"charge": [-1.0, 1.0]}}
    assert disfw.Analysis.from_dict(stored).selection["charge"].describe("q") == "-1 ≤ q < 1"


def test_a_histogram_has_only_the_variations_that_were_filled(describe, events):
    systematics = {"e": {"kind": "lepton_theta", "size": 0.02}, "L": {"kind": "luminosity", "size": 0.02}}
    result = disfw.run(describe({"events": events}, systematics=systematics))
    key = ("migrations", "x", "da", "counts")
    assert result.histogram(*key, variation="e:up") != result.histogram(*key)
    for variation in ("e:upp", "e", "L:up"):
        with pytest.raises(disfw.InputError, match="Available: e:down, e:up, nominal"):
            result.histogram(*key, variation=variation)
    with pytest.raises(disfw.InputError, match="Available: nominal"):
        result.histogram("resolution", "da", "x", "ratio", variation="e:up")


@pytest.mark.parametrize("w", [(100, np.inf), (60, 150), (0, 120)])
def test_an_integral_with_limits_in_w_agrees_with_adaptive_quadrature(w):
    beams, theory, mass2 = disfw.Beams(27.5, 920), disfw.theory("allm97"), 0.93827**2

    def x_limit(q2, end):
        by_w = q2 / (q2 + max(w[1 - end] ** 2 - mass2, 0))
        return np.clip(np.clip(q2 / beams.s / (0.7, 0.1)[end], 0.01, 0.1), *sorted([by_w, 1 - end]))

    def inner(q2):
        x = np.geomspace(low := x_limit(q2, 0), max(x_limit(q2, 1), low), 401)
        return integrate.simpson(theory.differential(x, q2, beams) * x, x=np.log(x)) if x[-1] > low else 0

    expected = integrate.quad(inner, 400, 3000, limit=200, epsrel=1e-6)[0]
    assert integrals(theory, beams, (0.01, 0.1), (400, 3000), (0.1, 0.7), w=w).born == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"phase_space": {"w": {"min": 150}}, "measurements": {"m": {"truth": {"q2": [400, 800, 3000]}}}},
        {"phase_space": {"w": [120, 250]}, "measurements": GRID},
        {"measurements": {"m": {"truth": {"w": [80, 150, 220]}}}},
    ],
)
def test_w_keeps_the_born_level(describe, events, keys):
    born = disfw.run(describe({"events": events}, **keys))["m", "da"].born
    assert disfw.compare(born, "allm97").p_value > 0.01


def test_any_other_cut_says_why_there_is_no_born_level(describe, events):
    outcome = disfw.run(describe({"events": events}, phase_space={"e_gamma": {"max": 3}}))["x", "da"]
    assert outcome.born is None
    assert "a theory cannot cut on e_gamma" in " ".join(outcome.notes)


@pytest.mark.parametrize("model", ["allm97", "herapdf2.0"])
def test_a_projection_lies_on_its_theory(describe, events, tmp_path, model):
    keys = {"measurements": GRID, "projection": {"luminosity": 1e4}, "cross_section": {"model": model}}
    result = disfw.run(describe({"events": events}, methods=["el", "da"], **keys))
    disfw.export_csv(result, tmp_path)
    for method in ("da", "best"):
        outcome = result["m", method]
        np.testing.assert_allclose(outcome.events.values, outcome.events.simulation, rtol=0.01)
        for spectrum in (outcome.born, outcome.reduced):
            assert disfw.compare(spectrum, model).chi2 < 1e-6
            relative = outcome.events.errors / outcome.events.values
            np.testing.assert_allclose(spectrum.errors / spectrum.values, relative)
        table = np.genfromtxt(tmp_path / f"m.{method}.csv", delimiter=",", names=True)
        predicted = disfw.theory(model).reduced(table["x_centre"], table["q2_centre"], events.beams)
        np.testing.assert_allclose(table["reduced"], predicted)
        with pytest.raises(disfw.InputError, match="fluctuate as its simulation"):
            disfw.compare(outcome.events, outcome.events.simulation)
