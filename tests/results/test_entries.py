"""Measurements per hadron and per jet, against brute force and against resampled events."""

from functools import cache
from itertools import pairwise

import awkward as ak
import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.model.randomness import mix, normal, uniform
from dis_framework.physics.matching import nearest
from dis_framework.plugin.registry import create
from dis_framework.plugin.systematic import side_labels
from dis_framework.results.steps.inputs import observed_data, set_up
from dis_framework.results.steps.unfolding import estimate_of
from dis_framework.results.summary import describe

X, U = [0.005, 0.03, 0.5], [0.0, 0.3, 0.6, 1.0]
BINS = {
    "dis": {"truth": {"x": X}, "reco": {"x": X}},
    "m": {"per": "bead", "per_event": "dis", "truth": {"x": X, "u": U}, "reco": {"x": X, "u": U}},
}


def beads(kinematics, side):
    """A collection of one's own."""
    return ak.zip({name: getattr(side.particles, name) for name in ("u", "phi", "eta")})


def toy(count, seed, blur=0.0, loss=0.0):
    """Events with clumps of beads. The detector blurs them, and may lose all of an event's at once."""
    events = disfw.simulate(count, "27.6x920", q2_min=200, isr=False, seed=seed)
    true = disfw.Entries.from_counts((uniform(events.key, 1) ** 3 * 12).astype(int), {})
    place = np.arange(true.offsets[-1]) - true.spread(true.offsets[:-1])
    keys = mix(true.spread(events.key), place)
    u = (true.spread(uniform(events.key, 2)) + 0.3 * uniform(keys, 1)) / 1.3
    fields = {
        "px": np.cos(place),
        "py": np.sin(place),
        "pz": np.sinh(place / 2),
        "energy": np.cosh(place / 2),
    }
    true = true.with_columns(**fields, u=u, hadronic=u > -1)
    seen = true.with_columns(u=u + blur * normal(keys, 2), hadronic=None)
    return events.with_columns(
        true_particles=true, particles=seen.select(true.spread(uniform(events.key, 3) > loss))
    )


def run(simulation, data, **changes):
    samples = {"mc": {"events": simulation}, "data": {"role": "data", "events": data}}
    settings = {"methods": ["el"], "measurements": BINS, "collections": {"bead": beads}, "reweight": False}
    settings |= {"samples": samples, "unfolding": {"method": "tikhonov", "tau": 0}, "studies": False}
    return disfw.run(disfw.Analysis(**settings | changes))


def test_a_match_is_repeated_only_when_a_field_that_it_reads_has_changed():
    calls = []

    class Beads:
        def __call__(self, kinematics, side):
            return beads(kinematics, side)

        def match(self, measured, true):
            calls.append(len(measured["phi"]))
            return nearest(measured, true, 0.4)

    def changed(**shifts):
        def change(events):
            seen = events.measured.stored
            return events.with_columns(
                particles=seen.with_columns(**{n: seen[n] + s for n, s in shifts.items()})
            )

        return {"kind": "custom", "function": change}

    simulation, data = toy(2000, 1), toy(2000, 2)
    systematics = {"u": changed(u=0.05), "turned": changed(px=5.0), "again": changed(u=-0.05)}
    result = run(
        simulation, data, methods=["el", "da"], collections={"bead": Beads()}, systematics=systematics
    )
    assert len(calls) == 4  # for the data, the simulation, the turned simulation and the verdict's probe
    for name, settings in systematics.items():
        alone = run(settings["function"](simulation), data, accept=["balances", "inputs"])
        key, (label,) = ("migrations", "m", "el", "counts"), side_labels(name, result.variations[name])
        assert result.histogram(*key, variation=label) == alone.histogram(*key)


def counts_by_event(events):
    """Of beads in the six bins, and of the event in the two."""
    u, x = events.truth.particles.u, np.histogram2d(events.event, events.truth["x"], [len(events), X])[0]
    per_u = [ak.sum((u >= low) & (u < high), axis=1).to_numpy() for low, high in pairwise(U)]
    return np.hstack([x * n[:, None] for n in per_u]), x


def test_a_perfect_detector_gives_the_counts_and_the_sum_of_their_products():
    data = toy(3000, 2)
    data = data.with_columns(weight=0.5 + uniform(data.key, 5))
    outcome, (n, dis) = run(toy(5000, 1), data)["m", "el"], counts_by_event(data)
    w = data.weight
    np.testing.assert_allclose([outcome.events.values, outcome.events.truth], [w @ n] * 2, rtol=1e-9)
    products = n.T @ (n * w[:, None] ** 2)
    np.testing.assert_allclose(outcome.measured.variances[1:-1], products.diagonal())
    np.testing.assert_allclose(outcome.events.covariances["data"], products, rtol=0.01, atol=1e-6)
    assert products[0, 0] > 3 * (w**2 @ n)[0]

    # The error of a mean over events.
    events, widths = np.tile(w @ dis, 3), np.repeat(np.diff(U), 2)
    residuals = (n - np.tile(dis, 3) * (w @ n) / events) * w[:, None] / events / widths
    np.testing.assert_allclose(outcome.spectrum.values, w @ n / events / widths, rtol=1e-9)
    np.testing.assert_allclose(outcome.spectrum.covariance, residuals.T @ residuals, rtol=0.03, atol=1e-6)
    assert (outcome.spectrum.quantity, outcome.spectrum.unit) == ("multiplicity", "1/[u]")


@pytest.mark.slow
def test_the_simulations_error_knows_that_entries_are_lost_together():
    data = toy(4000, 1, 0.05, 0.3)
    outcomes = [run(toy(2000, seed, 0.05, 0.3), data)["m", "el"] for seed in range(2, 32)]
    scatter = np.var([outcome.events.values for outcome in outcomes], axis=0, ddof=1)
    stated = np.mean([outcome.events.covariances["response"].diagonal() for outcome in outcomes], axis=0)
    assert np.sqrt(np.mean(scatter / stated)) == pytest.approx(1, abs=0.2)
    as_if_independent = disfw.unfold(outcomes[0].measured, outcomes[0].response).variances["response"]
    assert (as_if_independent < stated / 2).all()
    np.testing.assert_allclose(outcomes[0].unfolded.errors, outcomes[0].events.errors)


def test_best_and_a_projection_and_a_stored_result_have_the_multiplicity(tmp_path):
    events = toy(6000, 1, 0.05, 0.3)
    events = events.with_columns(
        lepton_energy=events.measured["lepton_energy"] * (1 + 0.01 * normal(events.key, 8))
    )
    events = events.with_columns(hfs_sigma=events.measured["hfs_sigma"] * (1 + 0.2 * normal(events.key, 9)))
    systematics = {"l": {"kind": "luminosity", "size": 0.02}, "e": {"kind": "lepton_energy", "size": 0.01}}
    settings = {"samples": {"mc": {"events": events}}, "projection": {"luminosity": 10}}
    result = run(None, None, methods=["el", "jb"], systematics=systematics, **settings)
    result.save(tmp_path / "result.npz")
    best, later = result["m", "best"], disfw.load_result(tmp_path, projection={"luminosity": 40})["m", "best"]
    n, dis = counts_by_event(events)
    expected = n.sum(axis=0) / np.tile(dis.sum(axis=0), 3) / np.repeat(np.diff(U), 2)
    np.testing.assert_allclose(best.multiplicity.values, expected, rtol=1e-6)
    np.testing.assert_allclose(best.multiplicity.shifts["l"], 0, atol=1e-9)
    for row, method in enumerate(best.methods):
        assert best.spectrum.errors[row] == pytest.approx(result["m", method].spectrum.errors[row])
    assert np.linalg.eigvalsh(best.spectrum.covariance).min() > 0
    one = [
        r["m", "el"].spectrum.statistical_errors for r in (result, result.redo(projection={"luminosity": 40}))
    ]
    np.testing.assert_allclose(one[1], one[0] / 2, rtol=0.01)
    np.testing.assert_allclose(later.spectrum.values, expected, rtol=1e-6)


@cache
def pythia():
    pytest.importorskip("pythia8mc")
    pytest.importorskip("fastjet")
    return disfw.simulate(2500, "18x275,-25mrad", generator="pythia", q2_min=100, detector="epic", seed=3)


def run_pythia(measurements, **changes):
    settings = {"samples": {"mc": {"events": pythia()}}, "methods": ["isigma"], "studies": False}
    return disfw.run(
        disfw.Analysis(measurements=measurements, projection={"luminosity": 1}, **settings | changes)
    )


@pytest.mark.parametrize(
    ("per", "axis", "edges", "unit"),
    [("hadron", "z", [0.05, 0.2, 1], "pb"), ("jet", "pt", [8, 12, 40], "pb/GeV")],
)
def test_every_entry_is_matched_missed_or_fake(per, axis, edges, unit):
    events, collection = pythia(), create("collection", per)
    bins = {"per": per, "truth": {axis: edges}, "reco": {axis: edges}, "entry_cuts": {"lab_eta": [-2, 2]}}
    result = run_pythia(
        {"m": bins | {"entry_selection": {"lab_pt": {"min": 0.5}}}}, phase_space={"y": [0.1, 0.8]}
    )
    sums = result.records["mc"].sums["migrations"]["nominal"]["m"]["isigma"]["counts"].to_hist()
    true = collection(events.true_kinematics, events.truth).to_awkward()
    true = true[(abs(true.lab_eta) < 2) & (events.truth["y"] >= 0.1) & (events.truth["y"] < 0.8)]
    found = disfw.reconstruct(events, "isigma")
    seen = collection(found, events.measured).to_awkward()
    seen = seen[(abs(seen.lab_eta) < 2) & (seen.lab_pt >= 0.5) & found.valid]
    cells = sums.project("reco", "truth", "outside").values()
    np.testing.assert_array_equal(
        cells[:, 1:3, 0].sum(axis=0), np.histogram(ak.flatten(true[axis]), edges)[0]
    )
    np.testing.assert_array_equal(cells[1:3].sum(axis=(1, 2)), np.histogram(ak.flatten(seen[axis]), edges)[0])
    assert cells[1:3, 1:3, 0].trace() > 0.5 * cells[:, 1:3, 0].sum()
    assert cells[-1, 1:3, 0].all()
    assert cells[1:3, 1:3, 1].any()
    outcome = result["m", "isigma"]
    definition = {"hadron": "of charged hadrons in", "jet": "of jets (antikt, R = 1,"}[per]
    assert definition in describe(result, "m", outcome.spectrum)
    assert (outcome.spectrum.unit, outcome.born, outcome.spectrum.phase_space["lab_eta"]) == (
        unit,
        None,
        (-2, 2),
    )


def test_systematics_of_the_particles_reach_hadrons_jets_and_sums():
    measurements = {
        "hadrons": {"per": "hadron", "truth": {"lab_pt": [1, 50]}},
        "jets": {"per": "jet", "truth": {"pt": [12, 50]}},
        "y": {"truth": {"y": [0.3, 0.9]}},
    }
    systematics = {
        "tracks": {"kind": "tracking_efficiency", "size": 0.1},
        "scale": {"kind": "hadron_energy", "size": 0.05},
    }
    result = run_pythia(measurements, systematics=systematics, reweight=False, unfolding="bin-by-bin")
    hadrons, jets, y = (result[name, "isigma"].events for name in measurements)
    assert hadrons.shifts["tracks"] / hadrons.values == pytest.approx(1 / 0.9 - 1, abs=0.02)
    for spectrum in (hadrons, jets, y):
        assert spectrum.shifts["scale"] / spectrum.values < -0.005
        assert spectrum.shifts["tracks"] / spectrum.values > 0.005


def test_lost_tracks_do_not_depend_on_the_batch_and_keep_to_their_region():
    change = create("systematic", "tracking_efficiency", {"size": 0.5, "pt_max": 1}).variations({})[0].change
    events = pythia()[:200]
    before, after = events.measured.particles, change(events).measured.particles
    assert change(events[50:]).measured.particles.tolist() == after[50:].tolist()
    soft = [ak.sum((p.charge != 0) & (p.pt < 0.5) & (p.eta < 2)) for p in (before, after)]
    rest = [ak.sum((p.charge == 0) | (p.pt > 1.5) & (p.eta < 2)) for p in (before, after)]
    assert soft[1] / soft[0] == pytest.approx(0.5, abs=0.1)
    assert rest[0] == rest[1]


class Mismatched:
    __call__ = staticmethod(beads)

    def match(self, measured, true):
        return np.zeros(measured.offsets[-1], dtype=int)


@pytest.mark.parametrize(
    ("changes", "collection", "message"),
    [
        ({"per": "jets"}, beads, "Did you mean 'jet'"),
        ({"per": "event"}, beads, "go with per ="),
        ({"per_event": "m"}, beads, "unknown measurement of events"),
        ({"truth": {"x": [0.005, 0.1], "u": U}}, beads, "no set of the bins of dis"),
        ({"truth": {"u": U}}, beads, "put these limits into the phase_space"),
        ({"phase_space": {"y": [0.1, 0.5]}}, beads, "the same phase_space"),
        ({"entry_cuts": {"v": [0, 1]}}, beads, "unknown quantity of a bead or its event: 'v'"),
        ({"per": "hadron", "selection": {"z": [0, 1]}}, beads, "under entry_cuts"),
        ({}, lambda kinematics, side: kinematics.x, "list of records per event"),
        ({}, lambda kinematics, side: beads(kinematics, side)[1:], r"lists for \d+ events"),
        ({}, lambda kinematics, side: beads(kinematics, side)[["u"]], "needs the fields eta and phi"),
        ({}, Mismatched(), "true row of its event"),
    ],
)
def test_mistakes_get_a_message(changes, collection, message):
    with pytest.raises(disfw.InputError, match=message):
        run(
            toy(200, 1),
            toy(200, 2),
            measurements=BINS | {"m": BINS["m"] | changes},
            collections={"bead": collection},
        )


def test_a_born_sample_gives_its_entries_and_their_mean_q2():
    born = toy(1000, 3)
    samples = {"mc": {"events": toy(1000, 1)}, "born": {"role": "born", "events": born}}
    sums = run(None, None, samples=samples).sums["born"]["migrations"]["nominal"]["m"][""]
    n = counts_by_event(born)[0]
    for found, weight in (
        (sums["counts"], born.weight),
        (sums["position"]["ln q2"], np.log(born.truth["q2"])),
    ):
        np.testing.assert_allclose(found.to_hist().project("truth", "outside").values()[1:7, 0], weight @ n)


def test_the_error_follows_the_data_through_the_reweighting():
    """Each detector-level bin of the data is moved in turn, and the whole evaluation repeated."""
    simulation, data = toy(4000, 1, 0.15), toy(4000, 2, 0.15)
    bins = {"m": {"per": "bead", "truth": {"u": [0.3, 0.5, 0.7], "x": X}}}
    result = run(simulation, data, measurements=bins, reweight=True)
    task = result.task("m")
    setup = set_up(task.sums["el"])
    data = observed_data(setup)
    nominal, (values, variances) = estimate_of(setup, data, task.options), data.counts
    unfolded, jacobian = nominal.unfolded, nominal.jacobian.toarray()
    columns = np.searchsorted(unfolded.problem.rows, [1, 4, 7])
    for row, column in zip([1, 4, 7], columns, strict=True):
        moved = data._replace(counts=disfw.Counts(values + (np.arange(len(values)) == row), variances))
        change = estimate_of(setup, moved, task.options).unfolded.values - unfolded.values
        np.testing.assert_allclose(jacobian[unfolded.problem.regular, column], change, atol=0.03)
    assert abs(jacobian - unfolded.propagation.jacobian)[:, columns].max() > 0.15
