"""Whole runs with a weight per entry or an axis of categories, against sums of the true entries."""

from dataclasses import replace

import numpy as np
import pytest
from bead_cases import CODES, Q2, U, X, analysis, inside, true_beads, with_beads
from scipy import stats

import dis_framework as disfw

CHARGE, KIND = {"charge": {"values": [-1, 1]}}, {"kind": {"values": CODES.tolist()}}
DETECTOR = {"blur": 0.05, "loss": 0.2, "confusion": 0.15, "detector": "zeus-gaussian"}
MEASUREMENTS = {
    "events": {"truth": {"x": X}},
    "thrice events": {"truth": {"x": X}, "weight": "3 + 0 * x"},
    "y": {"truth": {"x": X}, "weight": "y"},
    "signed y": {"truth": {"x": X}, "weight": "y - 0.3"},
    "beads": {"per": "bead", "truth": {"u": U}},
    "thrice beads": {"per": "bead", "truth": {"u": U}, "weight": "3 + 0 * u"},
    "minus half beads": {"per": "bead", "truth": {"u": U}, "weight": "0 * u - 0.5"},
    "u": {"per": "bead", "truth": {"u": U, "x": X}, "weight": "u"},
    "v": {"per": "bead", "truth": {"u": U}, "weight": "v"},
    "net charge": {"per": "bead", "truth": {"u": U}, "weight": "charge"},
    "v by charge": {"per": "bead", "truth": {"u": U} | CHARGE, "weight": "v"},
    "charge": {"per": "bead", "truth": CHARGE},
    "kind": {"per": "bead", "truth": KIND},
    "some kinds": {"per": "bead", "truth": {"kind": {"values": [211, -211]}, "u": U}},
    "three axes": {"per": "bead", "per_event": "events", "truth": {"u": U} | CHARGE | {"x": X}},
    "ragged": {"per": "bead", "truth": {"u": [[0, 0.5, 1], [0, 1]], "q2": Q2} | CHARGE},
}
WEIGHTS = {
    "y": lambda c: c["y"],
    "signed y": lambda c: c["y"] - 0.3,
    "u": lambda c: c["u"],
    "v": lambda c: c["v"],
    "v by charge": lambda c: c["v"],
    "net charge": lambda c: c["charge"],
}


@pytest.fixture(scope="module")
def simulation():
    return with_beads(40_000, 1, **DETECTOR)


@pytest.fixture(scope="module")
def data():
    """With more positive charges and a mean v that the simulation lacks."""
    return with_beads(20_000, 2, positive=0.6, lean=0.2, **DETECTOR)


@pytest.fixture(scope="module")
def result(simulation, data):
    return disfw.run(
        analysis(simulation, data, measurements=MEASUREMENTS, quantities={"charge": {"unit": ""}})
    )


def terms(events, name, binning):
    """What each true entry adds to each bin, and the entries."""
    columns = true_beads(events) if "per" in MEASUREMENTS[name] else events.truth
    return inside(binning, columns) * (WEIGHTS[name](columns) if name in WEIGHTS else 1), columns


def p_value(spectrum, expected):
    residuals = spectrum.values - expected
    return stats.chi2.sf(residuals @ np.linalg.solve(spectrum.covariance, residuals), len(residuals))


@pytest.mark.parametrize(
    ("name", "counted", "factor"),
    [("thrice events", "events", 3), ("thrice beads", "beads", 3), ("minus half beads", "beads", -0.5)],
)
@pytest.mark.slow
def test_a_constant_weight_gives_that_multiple_of_the_counts(result, name, counted, factor):
    weighted, counts = result[name, "el"].events, result[counted, "el"].events
    # With negative weights the flow bins are no unknowns, so the fit is another.
    assert (
        abs(weighted.values / factor - counts.values) < (0.1 if factor > 0 else 0.3) * counts.errors
    ).all()
    np.testing.assert_allclose(
        weighted.errors, abs(factor) * counts.errors, rtol=0.02 if factor > 0 else 0.06
    )
    assert (
        (weighted / counts).errors
        < (0.2 if factor > 0 else 0.4) * abs(factor) * counts.errors / counts.values
    ).all()


@pytest.mark.parametrize(
    "name", [name for name in MEASUREMENTS if name.split()[0] not in ("thrice", "minus")]
)
def test_the_result_is_the_datas_truth(result, simulation, data, name):
    spectrum = result[name, "el"].events
    assert spectrum.binning == result.analysis.measurements[name].truth
    true, simulated = (terms(events, name, spectrum.binning)[0].sum(axis=1) for events in (data, simulation))
    np.testing.assert_allclose([spectrum.truth, spectrum.simulation], [true, simulated / 2], rtol=1e-6)
    assert p_value(spectrum, true) > 0.001
    if name not in ("events", "y", "signed y", "beads", "u"):
        assert p_value(spectrum, simulated / 2) < 1e-10


@pytest.mark.parametrize("name", ["events", "signed y", "v", "charge", "three axes", "ragged"])
def test_the_means_are_the_simulations_with_each_entry_by_its_size(result, simulation, name):
    outcome = result[name, "el"]
    weights, columns = terms(simulation, name, outcome.events.binning)
    for spectrum in outcome.spectra:
        assert spectrum.means.keys() == {"x", "q2", *spectrum.binning.names} - {"charge"}
        for quantity, means in spectrum.means.items():
            np.testing.assert_allclose(means, abs(weights) @ columns[quantity] / abs(weights).sum(axis=1))


def test_a_category_is_not_halved_and_has_no_width(result, data):
    outcome, beads = result["three axes", "el"], true_beads(data)
    assert outcome.response.reco.edges[1].tolist() == [-1.5, -0.5, 0.5, 1.5]
    for charge in (-1, 1):
        per_event = outcome.multiplicity.where(charge=charge).integrate("u")
        true = np.histogram(beads["x"][beads["charge"] == charge], X)[0] / np.histogram(data.truth["x"], X)[0]
        np.testing.assert_allclose(per_event.truth, true)
        assert per_event.unit == ""
    kinds = result["kind", "el"]
    np.testing.assert_allclose(kinds.differential.values, kinds.events.values / result.luminosity)
    assert kinds.differential.unit == "pb"


def test_the_difference_of_the_charges_is_the_net_charge(result):
    charges, net = result["charge", "el"].events, result["net charge", "el"].events.integrate("u")
    difference = charges.where(charge=1) - charges.where(charge=-1)
    assert difference.errors == pytest.approx(net.errors, rel=0.1)
    assert (difference - net).errors < 0.3 * net.errors
    assert abs(difference.values - net.values) < 3 * (difference - net).errors


def test_a_perfect_detector_gives_the_covariance_between_measurements():
    names, data = ["signed y", "v", "charge", "events"], with_beads(5000, 2, lean=0.2)
    measurements = {name: MEASUREMENTS[name] | {"reco": MEASUREMENTS[name]["truth"]} for name in names}
    settings = {
        "measurements": measurements,
        "reweight": False,
        "unfolding": {"method": "tikhonov", "tau": 0},
    }
    result = disfw.run(analysis(with_beads(5000, 1), data, **settings))
    totals, by_event = {}, {}
    for name in names:
        spectrum = result[name, "el"].events
        weights, columns = terms(data, name, spectrum.binning)
        event = columns["event"] if "per" in MEASUREMENTS[name] else np.arange(len(data))
        totals[name] = spectrum.integrate(*spectrum.binning.names)
        by_event[name] = np.bincount(event, weights.sum(axis=0), len(data))
    for one in names:
        for other in names:
            both, expected = (
                totals[one] + replace(totals[other], unit=totals[one].unit),
                by_event[one] + by_event[other],
            )
            np.testing.assert_allclose(both.values, expected.sum(), rtol=1e-6)
            np.testing.assert_allclose(both.statistical_errors**2, expected @ expected, rtol=0.01)


def test_backgrounds_are_subtracted_with_their_weights(simulation, data):
    """The data hold a background of negative beads, which a sample of other events describes."""
    contained, described = (
        with_beads(n, seed, positive=0, lean=1, **DETECTOR) for n, seed in ((4000, 3), (8000, 4))
    )
    luminosity = len(data) / data.origin.cross_section
    mixed = disfw.Events.concatenate([data, contained])
    mixed = mixed.with_columns(**dict.fromkeys(f"true_{name}" for name in [*mixed.truth, "particles"]))
    mixed = replace(mixed, origin=disfw.Origin(q2_range=data.origin.q2_range))
    described = replace(
        described, origin=replace(described.origin, cross_section=len(contained) / luminosity)
    )
    samples = {
        "data": {"role": "data", "events": mixed, "luminosity": luminosity},
        "other": {"role": "background", "events": described},
    }
    names = ["y", "signed y", "v", "net charge", "kind"]
    result = disfw.run(analysis(simulation, more=samples, measurements={n: MEASUREMENTS[n] for n in names}))
    for name in names:
        spectrum = result[name, "el"].events
        assert p_value(spectrum, terms(data, name, spectrum.binning)[0].sum(axis=1)) > 0.001, name
        assert spectrum.covariances["background"].diagonal().all()


def test_a_born_sample_corrects_positive_weights_and_so_each_sign_of_others():
    """No factor can correct a sum near zero. Here radiation takes away most of the beads' mean v."""
    radiative, data = (with_beads(20_000, seed, isr=True, lean=0.1, running_alpha=False) for seed in (1, 2))
    born = with_beads(20_000, 3, lean=0.4, running_alpha=False)
    measurements = {name: MEASUREMENTS[name] for name in ("y", "u", "signed y", "v")}
    parts = {"plus": {"formula": "max(v, 0)", "unit": ""}, "minus": {"formula": "max(-v, 0)", "unit": ""}}
    measurements |= {name: MEASUREMENTS["v"] | {"weight": name} for name in parts}
    more = {"born": {"role": "born", "events": born}}
    settings = {"methods": ["isigma"], "measurements": measurements, "quantities": parts}
    result = disfw.run(analysis(radiative, data, more, **settings))
    spectra = {name: result[name, "isigma"].born for name in measurements}
    for name in ("signed y", "v"):
        assert spectra[name] is None
        assert "negative weights" in result[name, "isigma"].notes[0]
    spectra["v"] = spectra["plus"] - spectra["minus"]
    for name in ("y", "u", "v"):
        binning = spectra[name].binning
        expected = terms(born, name, binning)[0].sum(axis=1) * born.origin.cross_section / len(born)
        assert p_value(spectra[name], expected / binning.sizes) > 0.001, name
