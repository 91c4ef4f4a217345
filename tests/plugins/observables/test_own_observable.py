"""One function of a user's, unchanged on both sides and on every source of particles."""

import awkward as ak
import numpy as np
import pytest
from particle_files import delphes_columns, edm4eic_columns, write_tree

import dis_framework as disfw


def charged_pt(kinematics, side):
    hadrons = side.particles
    return ak.sum(hadrons.pt[(hadrons.charge != 0) & (abs(hadrons.eta) < 1.5) & (hadrons.pt > 0.3)], axis=1)


def both_sides(events):
    measured = disfw.observe(charged_pt, disfw.reconstruct(events, "isigma"), events.measured)
    return measured, disfw.observe(charged_pt, events.true_kinematics, events.truth)


@pytest.mark.parametrize(
    "name",
    [
        "samples/eic_18x275.hepmc3.gz",
        "generators/herwig.hepmc.gz",
        "generators/sherpa_short.hepmc.gz",
        "generators/sherpa_full.hepmc.gz",
    ],
)
def test_generators_files_give_the_same_on_both_sides(reference_data, name):
    measured, true = both_sides(disfw.read(reference_data / name))
    assert np.isclose(measured, true).mean() > 0.98
    assert true.mean() > 1


@pytest.mark.parametrize("source", ["pythia", "delphes", "edm4eic"])
def test_detectors_see_most_of_what_is_true(reference_data, tmp_path, source):
    delphes = reference_data / "samples/eic_18x275_delphes_athena.root"
    if source == "pythia":
        events = disfw.simulate(300, "18x275,-25mrad", generator="pythia", q2_min=10, detector="epic")
    elif source == "edm4eic":
        events = disfw.read(
            write_tree(tmp_path / "a.root", "events", edm4eic_columns(delphes_columns(delphes), 2026))
        )
    else:
        events = disfw.read(delphes)
    with_lepton = events.measured["lepton_energy"] > 0
    measured, true = (values[with_lepton] for values in both_sides(events))
    assert measured.sum() / true.sum() == pytest.approx(0.95, abs=0.1)
    assert np.corrcoef(measured, true)[0, 1] > 0.9


@pytest.mark.parametrize("other", ["herwig.hepmc.gz", "sherpa_short.hepmc.gz"])
def test_another_generator_gives_a_systematic(reference_data, other):
    pythia = {"generator": "pythia", "events": 1500, "q2_min": 200}
    analysis = disfw.Analysis(
        beams="27.6x920,e+",
        methods=["isigma"],
        samples={
            "mc": {"simulate": pythia, "detector": "h1"},
            "other": {
                "role": "alternative",
                "files": reference_data / "generators" / other,
                "detector": "h1",
            },
        },
        observables={"charged_pt": charged_pt},
        measurements={
            "own": {"truth": {"charged_pt": [1, 8, 100]}},
            "z": {"per": "hadron", "truth": {"z": [0.02, 0.1, 1]}},
        },
        systematics={"model": {"kind": "generator", "samples": ["other"]}},
        projection={"luminosity": 10},
        smooth_shifts=False,  # so few events show nothing beyond their noise
    )
    result = disfw.run(analysis)
    for name in analysis.measurements:
        events = result[name, "isigma"].events
        assert (abs(events.shifts["model"] / events.values) < 0.25).all()
        assert events.shifts["model"].all()
