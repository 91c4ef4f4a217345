"""Every form of a correction's value, against the same numbers computed by hand."""

import gzip

import correctionlib
import numpy as np
import pytest
from correction_cases import ANGLES, ENERGIES, GRID, described, efficiency, published, write_correctionlib
from hypothesis import given
from hypothesis import strategies as st
from sample_cases import simulated

import dis_framework as disfw
from dis_framework.execute.preparation import Plugins

TABLE = {"bins": {"lepton_energy": ENERGIES, "lepton_theta": ANGLES}, "values": GRID}


@pytest.fixture(scope="module")
def events():
    events = simulated(500, 3)
    return events.with_columns(factor=np.linspace(0.5, 1.5, len(events)))


def ready(corrections, **changes):
    return Plugins(described(corrections, **changes)).corrections


def factors(events, value, step=0.0, keys=None, **changes):
    corrections = ready(efficiency(value, **keys or {}), **changes)
    return corrections.weighted(events, {"trigger": step} if step else {})[0].weight


def from_the_grid(side):
    rows, columns = np.digitize(side["lepton_energy"], [25, 30]), np.digitize(side["lepton_theta"], [2.3])
    return np.array(GRID)[rows, columns]


def eta(side):
    return -np.log(np.tan(side["lepton_theta"] / 2))


def delta(side):
    return side["hfs_sigma"] + side["lepton_energy"] * (1 - np.cos(side["lepton_theta"]))


@pytest.mark.parametrize(
    ("value", "by_hand"),
    [
        (0.9, lambda e: 0.9),
        ("factor", lambda e: e.measured["factor"]),
        ("1 - 0.1 * true_y", lambda e: 1 - 0.1 * e.truth["y"]),
        ("1 - 0.001 * delta", lambda e: 1 - 0.001 * delta(e.measured)),
        ("1 - 0.1 * el.y", lambda e: 1 - 0.1 * disfw.reconstruct(e, "el").y),
        ("1 - true_w / 1000", lambda e: 1 - disfw.observe("w", e.true_kinematics, e.truth) / 1000),
        (TABLE, lambda e: from_the_grid(e.measured)),
        (
            {"bins": {"lepton_energy": [24, 26, 28]}, "values": [0.7, 0.9]},
            lambda e: np.where(e.measured["lepton_energy"] < 26, 0.7, 0.9),
        ),
        ({"bins": {"lepton_charge": {"values": [-1, 1]}}, "values": [0.7, 0.9]}, lambda e: 0.7),
        ({"bins": {"lepton_charge": {"values": [1, 2]}}, "values": [0.7, 0.9]}, lambda e: 1),
        (
            {"bins": {"lepton_charge": {"values": [-1, 1]}, "lepton_theta": ANGLES}, "values": GRID[:2]},
            lambda e: np.where(e.measured["lepton_theta"] < 2.3, 0.80, 0.85),
        ),
        (
            {"along": "lepton_eta", "at": [-1.6, -1], "values": [0.7, 1.0]},
            lambda e: np.clip(0.7 + 0.5 * (eta(e.measured) + 1.6), 0.7, 1.0),
        ),
    ],
)
def test_each_form(events, value, by_hand):
    np.testing.assert_allclose(factors(events, value), np.nan_to_num(by_hand(events), nan=1))


@pytest.mark.parametrize("energy", ["lepton_energy", "0.5 * delta", "sqrt(el.q2)"])
def test_a_file_gives_what_correctionlib_does(events, tmp_path, energy):
    path, side = write_correctionlib(tmp_path / "sf.json"), events.measured
    inputs = {
        "lepton_energy": side["lepton_energy"],
        "0.5 * delta": 0.5 * delta(side),
        "sqrt(el.q2)": np.sqrt(disfw.reconstruct(events, "el").q2),
    }[energy]
    own = correctionlib.CorrectionSet.from_file(str(path))["trigger"]
    sides = {name: published(path, name, energy) for name in ("up", "down")}
    for label, step in (("nominal", 0), ("up", 1), ("down", -1)):
        expected = own.evaluate(np.nan_to_num(inputs), side["lepton_theta"], label)
        found = factors(events, published(path, energy=energy), step, sides)
        np.testing.assert_allclose(found, np.where(np.isnan(inputs), 1, expected))


def test_a_compressed_file(events, tmp_path):
    packed = tmp_path / "sf.json.gz"
    packed.write_bytes(gzip.compress(write_correctionlib(tmp_path / "sf.json").read_bytes()))
    np.testing.assert_allclose(factors(events, published(packed)), from_the_grid(events.measured))


def test_an_error_may_have_any_form(events):
    error = {**TABLE, "values": (0.1 * np.array(GRID)).tolist()}
    np.testing.assert_allclose(
        factors(events, 0.9, -1, {"error": error}), 0.9 - 0.1 * from_the_grid(events.measured)
    )


@pytest.mark.parametrize(
    "value", [TABLE, "1 - 0.001 * delta", {"along": "lepton_eta", "at": [0], "values": [0.5]}]
)
def test_without_its_input_a_correction_does_nothing(events, value):
    nothing = np.full(len(events), np.nan)
    assert (factors(events.with_columns(lepton_energy=nothing, lepton_theta=nothing), value) == 1).all()


@given(st.lists(st.floats(0, 2), min_size=1, max_size=5), st.floats(0.001, 0.9), st.sampled_from([-1, 0, 1]))
def test_what_is_kept_and_lost_is_the_whole(events, values, error, step):
    table = {"bins": {"lepton_energy": np.linspace(20, 35, len(values) + 1).tolist()}, "values": values}
    kept, lost = ready(efficiency(table, error=error)).weighted(events, {"trigger": step})
    np.testing.assert_allclose(kept.weight + lost, events.weight)
    assert (kept.weight >= 0).all()


@given(st.lists(st.floats(0.8, 1.2), min_size=3, max_size=3))
def test_scales_multiply(events, scales):
    kinds = ("hadron_energy", "hadron_sigma", "hadron_pt")
    corrections = ready({kind: {"kind": kind, "value": s} for kind, s in zip(kinds, scales, strict=True)})
    before, after = events.measured, corrections.detector(events, {}).measured
    np.testing.assert_allclose(after["hfs_sigma"], scales[0] * scales[1] * before["hfs_sigma"])
    np.testing.assert_allclose(after["hfs_pt"], scales[0] * scales[2] * before["hfs_pt"])


@given(st.integers(0, 499), st.floats(0, 1))
def test_an_events_smearing_is_its_own(events, start, width):
    corrections = ready({"wider": {"kind": "lepton_resolution", "value": width}})
    whole, part = (corrections.detector(e, {}).measured["lepton_energy"] for e in (events, events[start:]))
    np.testing.assert_array_equal(whole[start:], part)
    assert (whole > 0).all()


@pytest.mark.parametrize(
    ("kind", "smeared"),
    [
        ("lepton_resolution", ["lepton_energy"]),
        ("hadron_resolution", ["hfs_sigma", "hfs_pt"]),
        ("sigma_resolution", ["hfs_sigma"]),
        ("pt_resolution", ["hfs_pt"]),
    ],
)
def test_smearings_add_in_quadrature(kind, smeared):
    events = simulated(12_000, 1, 200)
    after = ready({"a": {"kind": kind, "value": 0.03}, "b": {"kind": kind, "value": 0.04}}).detector(
        events, {}
    )
    for name in ("lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt"):
        positive = events.measured[name] > 0
        ratio = after.measured[name][positive] / events.measured[name][positive]
        assert ratio.std() == pytest.approx(0.05 * (name in smeared), rel=4 / np.sqrt(2 * len(ratio)))
        assert ratio.mean() == pytest.approx(1, abs=4 * 0.05 / np.sqrt(len(ratio)))
