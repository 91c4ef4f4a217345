"""Backgrounds from data, and backgrounds that are normalised in a control region."""

import numpy as np
import pytest
from sample_cases import (
    EDGES,
    SELECTION,
    analysis,
    count,
    data,
    fakes,
    luminosity_of,
    pulls,
    recorded,
    run,
    simulated,
    true_counts,
)

import dis_framework as disfw
from dis_framework.results.sums.control_regions import covariance
from dis_framework.results.sums.event_tables import EventTables

RIGHT_CHARGE = SELECTION | {"lepton_charge": {"values": [-1]}}
REVERSED = {"role": "background", "selection": {"lepton_charge": {"values": [1]}}}
SYSTEMATICS = {"energy": {"kind": "lepton_energy", "size": 0.03}, "lumi": {"kind": "luminosity", "size": 0.1}}
UNBINNED = {"u": {"truth": ["q2"]}}
LOW, HIGH = [20, 35], [70, 90]


def signal():
    return simulated(40_000, 1)


def simulation():
    return {"events": simulated(60_000, 3)}


def subtracted(result, name, label=None):
    """The events of a background that the unfolding takes away."""
    sums = result.task("m").sums["isigma"]
    cells = (sums.varied[label] if label else sums.simulation).backgrounds[name]
    return cells.sums[:, cells.row < len(sums.bins.reco) + 2].sum(axis=1)


def test_wrong_charge_events_of_the_datas_own_file_are_subtracted(tmp_path):
    right, wrong = fakes(10_000, 5), fakes(8000, 6, charge=1.0)
    disfw.write(tmp_path / "data.root", recorded(signal(), right, wrong))
    stored = {"files": tmp_path / "data.root", "luminosity": luminosity_of(signal())}
    samples = {
        "mc": simulation(),
        "data": stored | {"role": "data"},
        "wrong": stored | REVERSED | {"scale": 1.25},
    }
    controls = {"lepton_energy": {"bins": 1, "range": [0, 1e4]}}
    result = run(
        samples, selection=RIGHT_CHARGE, systematics=SYSTEMATICS, unbinned=UNBINNED, controls=controls
    )
    events = result["m", "isigma"].events
    assert (abs(events.values - true_counts(signal())) < 3 * events.statistical_errors).all()
    expected = [1.25 * count(wrong), 1.25**2 * count(wrong)]
    for label in (None, "energy:up", "lumi:down"):
        assert subtracted(result, "wrong", label) == pytest.approx(expected)
    assert np.diag(events.covariances["background"]).sum() > 0.5 * expected[1]
    assert result.unbinned["u"].problem.backgrounds["wrong"].weights.sum() == pytest.approx(expected[0])
    for without in (None, "lepton_charge"):
        layer = result.controls("isigma", without=without)["lepton_energy"].backgrounds["wrong"]
        assert layer.sum().value == pytest.approx(expected[0])
    assert result.cut_flow("wrong", "isigma")[-1][:2] == ("lepton_charge = 1", count(wrong))
    assert "wrong: from data with lepton_charge = 1, scaled by 1.25." in repr(result)

    with pytest.raises(disfw.InputError, match="is listed 2 times"):
        run(samples | {"wrong": stored | {"role": "background"}}, selection=RIGHT_CHARGE)
    with pytest.raises(disfw.InputError, match="is listed 2 times"):
        run(samples | {"again": samples["wrong"]}, selection=RIGHT_CHARGE)


@pytest.mark.parametrize("keys", [{"role": "background"}, REVERSED])
def test_true_copies_in_a_background_from_data_are_still_found(keys):
    wrong = fakes(8000, 6, charge=1.0)
    events = recorded(wrong, wrong) if "selection" in keys else recorded(wrong)
    samples = {
        "mc": simulation(),
        "data": data(signal(), wrong),
        "b": keys | {"events": events, "luminosity": 9},
    }
    with pytest.raises(disfw.InputError, match="would count twice"):
        run(samples, selection=RIGHT_CHARGE)


def normalised(events, region, luminosity=None):
    """A simulated background that predicts 5,000 events in the data."""
    cross_section = 5000 / (luminosity or luminosity_of(signal()))
    return {
        "role": "background",
        "events": events,
        "cross_section": cross_section,
        "normalise": {"delta": region},
    }


@pytest.mark.parametrize("signal_scale", [1.0, 0.6])
def test_a_factor_is_fitted_and_applied_whatever_the_signals_normalisation(signal_scale, tmp_path):
    template, observed = fakes(20_000, 7), data(signal(), fakes(10_000, 5))
    mc = simulation() | {"cross_section": signal_scale * signal().origin.cross_section}
    samples = {"mc": mc, "data": observed, "php": normalised(template, LOW)}
    run(samples, systematics=SYSTEMATICS, unbinned=UNBINNED).save(tmp_path / "result.npz")
    result = disfw.load_result(tmp_path)

    def by_hand(energy=1.0):
        """The events in the selection, by Cramer's rule."""
        varied = (
            e.with_columns(lepton_energy=energy * e.measured["lepton_energy"])
            for e in (mc["events"], template)
        )
        (s, s_low), (b, b_low), (d, d_low) = (
            (count(e), count(e, LOW)) for e in (*varied, observed["events"])
        )
        return b * (d_low * s - d * s_low) / (b_low * s - b * s_low)

    factor = result.weighting.normalisation.factors["php"]
    error = np.sqrt(covariance(result.weighting)[0, 0])
    assert abs(factor - 2) < 3 * error < 0.3
    assert f"php: normalised by {factor:.4g} ± {error:.2g}" in repr(result)
    for label, expected in {
        None: by_hand(),
        "lumi:up": by_hand(),
        "energy:up": by_hand(1.03),
        "normalisation of php:up": by_hand() * (1 + error / factor),
    }.items():
        assert subtracted(result, "php", label)[0] == pytest.approx(expected)
    side = result.task("m").conditions.systematics["energy"][0]  # a copy, as asymmetries take it
    assert result.weighting.background_scale("php", "energy:up", side) != 1
    assert result.controls("isigma")["q2"].backgrounds["php"].sum(flow=True).value == pytest.approx(by_hand())
    assert EventTables(result.weighting, "u").problem.backgrounds["php"].weights.sum() == pytest.approx(
        by_hand()
    )
    for events in (result["m", "isigma"].events, result.unbinned["u"].events("q2", EDGES)):
        assert (events.shifts["normalisation of php"] < 0).all()
        assert (abs(events.values - true_counts(signal())) < 3 * events.statistical_errors).all()


def test_two_backgrounds_are_fitted_together():
    low, high = (0.4, 1.0), (0.5, 1.6)
    samples = {
        "mc": simulation(),
        "data": data(signal(), fakes(10_000, 5, low), fakes(2500, 6, high)),
        "php": normalised(fakes(20_000, 7, low), LOW),
        "overlay": normalised(fakes(10_000, 8, high), HIGH),
    }
    result = run(samples)
    fitted, expected = (
        np.array(list(result.weighting.normalisation.factors.values())),
        covariance(result.weighting),
    )
    assert (abs(fitted - [2, 0.5]) < 3 * np.sqrt(np.diag(expected))).all()
    steps = np.array([fitted * (np.array([*up.scales.values()]) - 1) for up, _ in result.variations.values()])
    np.testing.assert_allclose(steps.T @ steps, expected)
    assert abs(pulls(result["m", "isigma"].events, true_counts(signal()))).max() < 3
    samples["overlay"]["normalise"] = {"delta": LOW}
    with pytest.raises(disfw.InputError, match="cannot tell the signal and php and overlay apart"):
        run(samples)


def test_each_period_can_have_its_own_factor():
    second = simulated(20_000, 2)
    samples = {
        "mc-1": simulation() | {"period": 1},
        "mc-2": {"events": simulated(60_000, 4), "period": 2},
        "data-1": data(signal(), fakes(10_000, 5), period=1),
        "data-2": data(second, fakes(2500, 6), period=2),
        "php-1": normalised(fakes(20_000, 7), LOW) | {"period": 1},
        "php-2": normalised(fakes(10_000, 8), LOW, luminosity_of(second)) | {"period": 2},
    }
    weighting = run(samples).weighting
    fitted = np.array(list(weighting.normalisation.factors.values()))
    assert (abs(fitted - [2, 0.5]) < 3 * np.sqrt(np.diag(covariance(weighting)))).all()


def test_the_factor_is_fitted_again_with_a_second_generator():
    events = simulation()["events"]
    more_radiation = events.with_columns(weight=1.0 + (events.truth["e_gamma"] > 10))
    samples = {
        "mc": simulation(),
        "data": data(signal(), fakes(10_000, 5)),
        "php": normalised(fakes(20_000, 7), LOW),
    }
    samples["other"] = {"role": "alternative", "events": more_radiation}
    result = run(samples, systematics={"g": {"kind": "generator", "samples": ["other"]}})
    nominal, varied = (subtracted(result, "php", label)[0] for label in (None, "g:up"))
    assert varied < 0.97 * nominal
    other = EventTables(run(samples, unbinned=UNBINNED).weighting, "u").alternative(["other"])
    assert other.backgrounds["php"].weights.sum() == pytest.approx(varied)


def test_a_projection_expects_the_factor_one_with_an_error_that_follows_the_luminosity():
    samples = {"mc": simulation(), "php": normalised(fakes(20_000, 7), LOW)}
    closure = run(samples)
    assert abs(closure.weighting.normalisation.factors["php"] - 1) < 3 * np.sqrt(
        covariance(closure.weighting)
    )
    small, large = (closure.redo(projection={"luminosity": luminosity}) for luminosity in (10, 1000))
    assert large.weighting.normalisation.factors["php"] == pytest.approx(1)
    steps = [result.variations["normalisation of php"][0].scales["php"] - 1 for result in (small, large)]
    assert steps[0] == pytest.approx(10 * steps[1])


@pytest.mark.parametrize(
    ("in_data", "in_sample", "region", "message"),
    [
        (10_000, 20_000, [200, 300], "the data have no events in its control region"),
        (10_000, 10, LOW, "cannot tell it from the other processes"),
        (100, 20_000, LOW, "of the data in its control region are signal"),
    ],
)
def test_a_region_that_does_not_measure_its_background_is_refused(in_data, in_sample, region, message):
    samples = {
        "mc": simulation(),
        "data": data(signal(), fakes(in_data, 5)),
        "php": normalised(fakes(in_sample, 7), region),
    }
    with pytest.raises(disfw.InputError, match=message):
        run(samples)


def test_a_background_with_no_events_in_its_region_is_refused():
    samples = {
        "mc": simulation(),
        "data": data(signal(), fakes(10_000, 5)),
        "b": normalised(fakes(100, 7, (1.4, 1.6)), [20, 21]),
    }
    with pytest.raises(disfw.InputError, match="this background has no events in its control region"):
        run(samples)


def test_the_report_has_the_fitted_factor(tmp_path):
    disfw.run(analysis({"mc": simulation(), "php": normalised(fakes(20_000, 7), LOW)}), tmp_path)
    assert "php: normalised by" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_backgrounds_of_one_shape_cannot_be_told_apart():
    samples = {"mc": simulation(), "data": data(signal(), fakes(10_000, 5))}
    samples |= {"a": normalised(fakes(20_000, 7), [20, 30]), "b": normalised(fakes(10_000, 8), [30, 35])}
    with pytest.raises(disfw.InputError, match="cannot tell it from the other processes"):
        run(samples)
