"""The truth's definition, radiation and the running of α are read from the events."""

from dataclasses import replace

import numpy as np
import pytest

import dis_framework as disfw


def generate(seed, **options):
    return disfw.simulate(30_000, "27.5x920", q2_min=400, detector="zeus-gaussian", seed=seed, **options)


def real(events):
    """As collision data, which say nothing about themselves."""
    bare = events.with_columns(**dict.fromkeys(f"true_{name}" for name in events.truth))
    return replace(bare, origin=disfw.Origin(q2_range=events.origin.q2_range))


@pytest.fixture
def outcome(describe):
    def run(simulation, data, **changes):
        samples = {"mc": {"events": simulation}, "data": {"role": "data", "events": data, "luminosity": 31}}
        # Data that radiate are unlike a simulation that does not, and the verdict may say so too.
        return disfw.run(describe(None, samples=samples, accept=["inputs"], **changes))["x", "da"]

    return run


def test_real_data_need_a_simulation_that_radiates_as_nature_does(outcome, events):
    data, plain = real(generate(2)), generate(3, isr=False)
    soft = np.random.default_rng(1).exponential(0.13, len(plain)) * (np.arange(len(plain)) % 7 == 0)
    silent = replace(plain, origin=replace(plain.origin, radiative=None))
    for simulation in (
        plain,
        silent,
        silent.with_columns(true_e_gamma=soft),
        events[(soft_only := events.truth["e_gamma"] < 1)].with_origin(generated=int(soft_only.sum())),
    ):
        found = outcome(simulation, data)
        assert found.born is None
        assert "the data radiate" in repr(found)
    assert outcome(plain, data, cross_section={"radiation": "none"}).born is None
    assert outcome(events, data).born is not None
    assert (
        outcome(plain, replace(generate(4, isr=False), origin=silent.origin)[np.arange(30_000)]).born
        is not None
    )


def test_the_running_that_is_divided_out_is_that_of_the_data(outcome, events):
    fixed = generate(2, running_alpha=False)
    told = real(fixed)
    recorded = replace(told, origin=replace(told.origin, running_alpha=False))
    with_running, without = outcome(events, told).born.values, outcome(events, recorded).born.values
    # In DJANGOH, α²(Q²)/α²(0) is 1.092 at Q² = 400 GeV² and 1.12 at 4000.
    assert ((without / with_running > 1.092) & (without / with_running < 1.12)).all()
    np.testing.assert_allclose(
        outcome(events, told, cross_section={"running_alpha": False}).born.values, without
    )
    np.testing.assert_allclose(
        outcome(generate(5, running_alpha=False), told).born.values, with_running, rtol=0.03
    )


def test_the_truths_definition_is_that_of_the_events(describe, events, tmp_path):
    by_lepton = replace(events, origin=replace(events.origin, truth_definition="lepton"))
    disfw.write(tmp_path / "lepton.root", by_lepton)
    for sample in ({"events": by_lepton}, {"files": tmp_path / "lepton.root"}):
        assert disfw.run(describe(sample))["x", "da"].born is None
        with pytest.raises(disfw.InputError, match="definition 'lepton'"):
            disfw.run(describe(sample | {"truth_definition": "hadronic"}))
    with pytest.raises(disfw.InputError, match="has the definition 'lepton', the simulation's 'hadronic'"):
        disfw.run(describe(None, samples={"a": {"events": generate(2)}, "b": {"events": by_lepton}}))


def test_a_samples_key_reaches_the_generator(describe):
    pytest.importorskip("pythia8mc")
    options = {"generator": "pythia", "q2_min": 400}
    sample = {"simulate": {"events": 300, **options}, "truth_definition": "lepton"}
    result = disfw.run(describe(sample, beams="27.5x920", measurements={}))
    assert result.records["mc"].origin.truth_definition == "lepton"


def test_the_events_overrule_the_key_and_other_keys_outlast_a_redo(describe, outcome, events):
    assert (
        outcome(generate(3, isr=False), real(generate(2)), cross_section={"radiation": "leading-log"}).born
        is None
    )
    result = disfw.run(describe({"events": events}, cross_section={"running_alpha": False}))
    again = result.redo(cross_section={"model": "allm97", "radiation": "none"})
    np.testing.assert_array_equal(again["x", "da"].born.values, result["x", "da"].born.values)
