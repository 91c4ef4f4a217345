"""Each simulation stands for its period's luminosity."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_cases import (
    EDGES,
    count,
    data,
    fakes,
    inefficient,
    luminosity_of,
    pulls,
    recorded,
    run,
    simulated,
    true_counts,
)

import dis_framework as disfw

UNREAD = {"files": "no-such-file.root"}


def two_periods(**further):
    """The second has a fifth of the luminosity, half of the simulation, and half the efficiency."""
    return {
        "data-1": data(simulated(80_000, 1), period=2006),
        "data-2": data(inefficient(simulated(20_000, 2), 0.5), period="2007"),
        "mc-1": {"events": simulated(60_000, 3), "period": "2006"},
        "mc-2": {"events": inefficient(simulated(60_000, 4), 0.5), "period": 2007},
    } | further


def truth():
    return true_counts(simulated(80_000, 1), simulated(20_000, 2))


def selected(result, samples):
    return result.histogram("resolution", "isigma", "q2", "migration", samples=samples).sum(flow=True).value


def test_binned_and_unbinned_results_find_the_truth_and_are_stored(tmp_path):
    unbinned = {"u": {"truth": ["q2"], "unfolding": {"method": "smooth"}}}
    result = run(two_periods(), unbinned=unbinned)
    assert abs(pulls(result["m", "isigma"].events, truth())).max() < 3
    assert abs(pulls(result.unbinned["u"].events("q2", EDGES), truth())).max() < 3
    result.save(tmp_path / "result.npz")
    again = disfw.load_result(tmp_path)
    assert again.luminosity == pytest.approx(
        sum(luminosity_of(simulated(*p)) for p in ((80_000, 1), (20_000, 2)))
    )
    assert "Period 2007: " in repr(again)


@settings(max_examples=10, deadline=None)
@given(st.lists(st.tuples(st.floats(0.2, 5), st.integers(500, 3000)), min_size=2, max_size=3))
def test_the_prediction_is_the_sum_of_luminosity_times_visible_cross_section(periods):
    samples, expected = {}, 0
    for n, (luminosity, size) in enumerate(periods):
        events = inefficient(simulated(3000, 10 + n)[:size], 1 - n / 4)
        samples[f"mc-{n}"] = {"events": events, "period": n}
        samples[f"data-{n}"] = data(simulated(3000, 20 + n), luminosity=luminosity, period=n)
        expected += luminosity * count(events) / luminosity_of(events)
    result = run(samples, measurements={}, accept=["luminosity"])  # those are not the data's own
    assert selected(result, "simulation") == pytest.approx(expected)


def test_slices_are_stitched_within_their_period():
    high = inefficient(simulated(20_000, 5, 600), 0.5)
    result = run(two_periods(high={"events": high, "period": 2007}))
    assert abs(pulls(result["m", "isigma"].events, truth())).max() < 3
    assert selected(result, "mc-1") == pytest.approx(count(simulated(60_000, 3)) * 80 / 60, rel=0.01)


@pytest.mark.parametrize("role", ["background", "alternative", "born"])
def test_a_sample_without_a_period_stands_for_all(role):
    events = simulated(2000, 6, isr=False) if role == "born" else simulated(2000, 6)
    result = run(two_periods(other={"role": role, "events": events}))
    ((_, factors),) = result.weighting.factors(["other"])
    assert factors == pytest.approx(result.luminosity / luminosity_of(events))


def test_backgrounds_with_a_period_are_scaled_to_it():
    events, empty = fakes(2000, 6), fakes(500, 7)
    samples = two_periods(
        gas={"role": "background", "events": events, "cross_section": 10, "period": 2007},
        empty={"role": "background", "events": recorded(empty), "luminosity": 50, "period": 2006},
    )
    result = run(samples)
    first, second = (samples[name]["luminosity"] for name in ("data-1", "data-2"))
    assert selected(result, "gas") == pytest.approx(count(events) / 2000 * 10 * second)
    assert selected(result, "empty") == pytest.approx(count(empty) / 50 * first)


def test_a_second_generator_by_period_with_the_same_events_shifts_nothing():
    samples = two_periods()
    samples |= {f"other-{n}": samples[f"mc-{n}"] | {"role": "alternative"} for n in (1, 2)}
    systematics = {"g": {"kind": "generator", "samples": ["other-1", "other-2"]}}
    np.testing.assert_allclose(
        run(samples, systematics=systematics)["m", "isigma"].events.shifts["g"], 0, atol=1e-6
    )


def test_several_data_and_simulations_need_periods_and_one_for_all_changes_nothing():
    samples = {name: sample | {"period": None} for name, sample in two_periods().items()}
    with pytest.raises(disfw.InputError, match=r"mc-1 and mc-2 cover the same Q².*one and the same period"):
        run(samples)
    together = run({name: sample | {"period": "all"} for name, sample in samples.items()})
    both = [samples[name]["events"] for name in ("mc-1", "mc-2")]
    expected = together.luminosity * sum(map(count, both)) / sum(map(luminosity_of, both))
    assert selected(together, "simulation") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ("simulation:a data:a data:b", "period b has no simulation"),
        ("simulation:a simulation:b data:a", "period b has no data"),
        ("simulation:a data:", "s0 has a period and s1 has none"),
        ("simulation: data: background:a", "s2 has a period and s1 has none"),
        ("simulation:a data:a background:b", "period b has no simulation"),
        ("simulation:a simulation:b", "for pseudo-data or a projection, keep the samples of one period"),
    ],
)
def test_periods_that_do_not_match_are_refused_before_a_file_is_opened(samples, message):
    pairs = (text.split(":") for text in samples.split())
    described = {
        f"s{n}": UNREAD | {"role": role, "period": period or None} for n, (role, period) in enumerate(pairs)
    }
    with pytest.raises(disfw.InputError, match=message):
        run(described)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data-1": {"luminosity": None}, "data-2": {"luminosity": None}}, "by which periods add"),
        ({"data-2": {"luminosity": 5000}}, "the data of period 2007 are .* times the simulation"),
        ({"mc-2": {"cross_section": 4.0}}, "periods would be mixed wrongly"),
        ({"mc-2": {"events": "high"}}, "starts at Q² = 300 GeV², the simulation only at 600"),
        ({"mc-2": {"events": "copy"}}, "share events"),
        ({"other": {"role": "alternative", "events": "copy", "period": 2006}}, "must stand for all the data"),
    ],
)
def test_a_mistake_in_one_period_is_not_hidden_by_the_other(changes, message):
    samples, events = two_periods(), {"high": simulated(20_000, 5, 600), "copy": simulated(60_000, 3)}
    for name, keys in changes.items():
        samples[name] = samples.get(name, {}) | {key: events.get(value, value) for key, value in keys.items()}
    with pytest.raises(disfw.InputError, match=message):
        run(samples)


def test_periods_of_different_reach_need_a_phase_space_that_both_cover():
    samples = two_periods()
    samples["mc-2"]["events"] = inefficient(simulated(40_000, 4, 130), 0.5)
    assert abs(pulls(run(samples)["m", "isigma"].events, truth())).max() < 3
    with pytest.raises(disfw.InputError, match="keep q2 to what they share, from 130"):
        run(samples, phase_space={}, measurements={"m": {"truth": {"y": [0.1, 0.3, 0.6]}}})
