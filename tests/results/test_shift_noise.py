"""A shift's noise against the scatter of independent simulations, and what smoothing makes of it."""

from dataclasses import replace

import bead_cases
import numpy as np
import pytest
from data_cases import SCALES, analysis, recorded, simulated

import dis_framework as disfw
from dis_framework.measure.spectra.shift_noise import ShiftNoise
from dis_framework.results.shift_summary import noise_notes, shift_notes, shift_sizes
from dis_framework.results.summary import notes

BINS = {"m": {"truth": {"x": [0.014, 0.02, 0.032, 0.056, 0.1], "q2": [280, 400, 600, 1000]}}}
GENERATOR = {"g": {"kind": "generator", "samples": ["other"]}}


def part(start, stop):
    events = simulated(400_000, 3)
    return events[start:stop].with_origin(generated=stop - start, cross_section=events.origin.cross_section)


def projected(simulation, other=None, systematics=SCALES, **changes):
    samples = {"mc": {"events": simulation}}
    if other is not None:
        samples["other"], systematics = {"role": "alternative", "events": other}, systematics | GENERATOR
    settings = {"samples": samples, "systematics": systematics, "measurements": BINS}
    return disfw.run(analysis(None, projection={"luminosity": 100}, **settings | changes))


@pytest.mark.parametrize("spread", [False, True])
def test_the_noise_is_the_scatter_of_independent_simulations(spread):
    bins = {"m": BINS["m"] | {"spread": spread, "max_error": 100}}
    smearing = {"r": {"kind": "lepton_resolution", "size": 0.03}}
    results = [
        projected(part(n, n + 15_000), part(n + 15_000, n + 25_000), SCALES | smearing, measurements=bins)
        for n in range(0, 400_000, 25_000)
    ]
    spectra = [result.redo(smooth_shifts=False)["m", "isigma"].events for result in results]
    for each in (spectra, [spectrum.integrate("x") for spectrum in spectra]):
        for name in "ehrg":
            scatter = np.var([spectrum.shifts[name] for spectrum in each], axis=0, ddof=1)
            stated = np.mean([spectrum.shift_errors[name] ** 2 for spectrum in each], axis=0)
            tolerance = 3 / np.sqrt(2 * 15 * len(stated))
            assert np.sqrt(np.mean(scatter / stated)) == pytest.approx(1, abs=tolerance), name


def test_the_same_generator_adds_nothing_and_says_what_it_could_have_shown():
    result = projected(part(0, 80_000), part(80_000, 100_000), systematics={})
    spectrum, raw = (each["m", "isigma"].events for each in (result, result.redo(smooth_shifts=False)))
    assert np.median(spectrum.errors / spectrum.statistical_errors) < 1.05
    assert np.median(raw.errors / raw.statistical_errors) > 1.3
    np.testing.assert_allclose(spectrum.shift_errors["g"], raw.shift_errors["g"])
    assert any("g shows no shift beyond its noise" in note for note in notes(result, "m"))


def test_a_generator_with_another_efficiency_keeps_its_shift():
    other = part(80_000, 100_000)
    is_found = np.arange(len(other)) % 10 > 0
    other = other.with_columns(lepton_energy=np.where(is_found, other.measured["lepton_energy"], np.nan))
    spectrum = projected(part(0, 80_000), other)["m", "isigma"].events
    assert np.median(spectrum.shifts["g"] / spectrum.values) == pytest.approx(1 / 0.9 - 1, abs=0.02)


def test_a_factor_has_no_noise_and_stays_exact():
    trigger = {"trigger": {"kind": "efficiency", "value": 0.8, "error": 0.1}}
    luminosity = {"L": {"kind": "luminosity", "size": 0.02}}
    data = recorded(simulated(40_000, 2), kept=np.arange(40_000) % 5 > 0)
    spectrum = disfw.run(analysis(data, corrections=trigger, systematics=luminosity))["m", "isigma"].events
    for name, size in (("trigger", (0.8 / 0.9 - 0.8 / 0.7) / 2), ("L", -0.02)):
        np.testing.assert_allclose(spectrum.shifts[name] / spectrum.values, size, rtol=0.01)
        assert (spectrum.shift_errors[name] < 1e-9 * spectrum.values).all()


def test_unequal_sides_keep_their_ratio():
    unequal = {
        "e": {"kind": "lepton_energy", "up": 0.01, "down": 0.0025},
        "h": {"kind": "hadron_energy", "up": 0.03, "down": 0},
    }
    sides = projected(part(0, 80_000), systematics=unequal)["m", "isigma"].events.sides
    assert np.linalg.norm(sides["e"][1]) / np.linalg.norm(sides["e"][0]) == pytest.approx(0.25, abs=0.05)
    assert abs(sides["h"][1]).max() < 1e-6 * abs(sides["h"][0]).max()


def test_the_noise_follows_arithmetic_and_names():
    spectrum = projected(part(0, 30_000))["m", "isigma"].events
    noise = spectrum.shift_errors["e"]
    np.testing.assert_allclose((spectrum + 2 * spectrum).renamed({"e": "f"}).shift_errors["f"], 3 * noise)
    assert not (spectrum - spectrum).shift_errors["e"].any()
    assert "own" not in (2 * spectrum.with_systematic("own", 0.1)).shift_errors


def test_a_thin_bin_that_the_other_generator_misses_stops_nothing():
    simulation, other = part(0, 20_000), part(20_000, 25_000)
    edge = np.sort(simulation.truth["q2"])[-40]
    kept = other[other.truth["q2"] < edge]
    other = kept.with_origin(generated=len(kept), cross_section=other.origin.cross_section)
    bins = {"m": {"truth": {"q2": [300, 500, 1000, edge, 1e5]}, "max_error": 100}}
    assert len(projected(simulation, other, measurements=bins)["m", "isigma"].events.values) == 4


def test_best_leaves_out_the_methods_that_a_finding_moves():
    """A lepton's scale that is 2% off moves `el`, and hardly `da`."""
    data = recorded(simulated(60_000, 2), lepton_energy=1.02)
    bins = {"m": {"truth": {"q2": [280, 400, 700, 1500]}}}
    methods = ["el", {"method": "da", "selection": {"lepton_phi": [-2, 2]}}]  # so that `el` would win
    changes = {"methods": methods, "measurements": bins, "accept": ["balances", "inputs", "methods"]}
    result = disfw.run(
        analysis(data, selection={"q2": {"min": 260}, "y": [0.02, 0.8], "delta": [44, 66]}, **changes)
    )
    assert (result["m", "el"].expected_errors < result["m", "da"].expected_errors).all()
    assert set(result["m", "best"].methods) == {result.leading_method("m")} == {"da"}
    assert "Left out for failing the verdict on the data: el." in result["m", "best"].notes


def test_a_ratio_in_which_the_noise_cancels_keeps_its_shift():
    """Two measurements share all events, but for a few that the other generator moves beyond a cut."""
    other = part(80_000, 100_000)
    other = other.with_columns(good=np.arange(len(other)) % 50)
    bins = BINS | {"cut": BINS["m"] | {"selection": {"good": {"min": 0.5}}}}
    result = projected(part(0, 80_000).with_columns(good=np.ones(80_000)), other, {}, measurements=bins)
    smooth, raw = (
        each["cut", "isigma"].events / each["m", "isigma"].events
        for each in (result, result.redo(smooth_shifts=False))
    )
    assert not result["cut", "isigma"].events.shifts["g"].any()
    np.testing.assert_allclose(smooth.shifts["g"], raw.shifts["g"], atol=1e-12)
    assert np.mean(smooth.shifts["g"]) == pytest.approx(1 / 0.98 - 1, abs=0.005)


@pytest.mark.parametrize("loss", [0.1, 0.19])
def test_a_multiplicity_is_smoothed_as_a_whole(loss):
    """The other generator also loses some events at high Q², which cancels in the ratio."""

    def sample(count, seed, loss):
        return bead_cases.with_beads(count, seed, loss=loss, detector="zeus-gaussian")

    other = sample(30_000, 2, loss)
    is_lost = (other.truth["q2"] > 500) & (np.arange(len(other)) % 25 == 0)
    other = other.with_columns(lepton_energy=np.where(is_lost, np.nan, other.measured["lepton_energy"]))
    truth = {"x": bead_cases.X, "q2": bead_cases.Q2}
    described = bead_cases.analysis(
        sample(40_000, 1, 0.1),
        more={"other": {"role": "alternative", "events": other}},
        measurements={
            "events": {"truth": truth},
            "beads": {"per": "bead", "per_event": "events", "truth": {"u": bead_cases.U} | truth},
        },
        systematics=GENERATOR,
        projection={"luminosity": 100},
    )
    ratio = disfw.run(described)["beads", "el"].multiplicity
    shifts, noise = ratio.shifts["g"] / ratio.values, ratio.shift_errors["g"] / ratio.values
    assert np.ptp(shifts) < 0.1 * np.median(noise)
    assert shifts[0] == pytest.approx(0.9 / (1 - loss) - 1, abs=np.median(noise))


def test_a_note_names_the_method_that_shows_a_shift_which_is_hidden_here():
    def spectrum(shift, noise):
        samples = ShiftNoise(np.full((2, 16), noise / 4), np.zeros((2, 3)))
        points = disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [1, 1], [1, 1], shifts={"g": [shift, shift]})
        return replace(points, shift_noise={"g": samples})

    hidden, quiet, far_off = spectrum(0, 0.03), spectrum(0.01, 0.002), spectrum(0.2, 0.002)
    (note,) = shift_notes(hidden, {"el": hidden, "kf": quiet, "jb": far_off})
    assert note.endswith("It shows 1% by kf, which may be hidden here.")
    assert not list(shift_notes(hidden, {"el": hidden, "jb": far_off}))


def test_a_shift_whose_noise_could_hide_a_whole_error_is_kept():
    """Real data, and another generator with too few events to show that it loses 4% more."""
    other = part(150_000, 151_500)
    is_found = np.arange(len(other)) % 25 > 0
    other = other.with_columns(lepton_energy=np.where(is_found, other.measured["lepton_energy"], np.nan))
    samples = {"mc": {"events": part(0, 150_000)}, "other": {"role": "alternative", "events": other}}
    samples["data"] = recorded(simulated(60_000, 2))
    bins = {"m": {"truth": {"q2": [280, 400, 1500]}}}
    result = disfw.run(analysis(None, samples=samples, systematics=GENERATOR, measurements=bins))
    spectrum, raw = (each["m", "isigma"].events for each in (result, result.redo(smooth_shifts=False)))
    np.testing.assert_allclose(spectrum.shifts["g"], raw.shifts["g"])


def with_noise(shift, noise, removed):
    """Four values of 1 ± 0.01."""
    spectrum = disfw.Spectrum.at_points({"x": [0.1, 0.2, 0.3, 0.4]}, np.ones(4), 0.01)
    spectrum = replace(spectrum, shifts={"s": np.array(shift, dtype=float)})
    return replace(spectrum, shift_noise={"s": ShiftNoise(np.diag(noise), np.outer(removed, [1, 1, -1]))})


def test_notes_on_shifts_that_are_noise_or_were_lost_in_it():
    def said(*columns):
        return "".join(noise_notes(with_noise(*columns), []))

    assert "mostly noise in 2 of 4 bins" in said([0.03, -0.03, 0.1, 0.001], [0.02] * 4, [0] * 4)
    assert "zero in 2 of 4 bins" in said([0.01, 0.01, 0, 0], [0.02] * 4, [0.01] * 4)
    assert not said([0.1, 0.1, 0, 0], [0.02] * 4, [0.01] * 4)


def test_a_systematic_that_moves_few_bins_is_listed_with_its_noise():
    size = shift_sizes(with_noise([0, 0, 0, 0.05], [0, 0, 0, 0.02], [0] * 4))["s"]
    assert (size.shift, size.noise) == pytest.approx((0.05, 0.02))
