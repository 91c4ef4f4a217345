"""With no detector, nothing is lost but the lepton beam's own radiation."""

import numpy as np
import pytest
from particle_files import dis_event, record_of

import dis_framework as disfw
from dis_plugins.particles import generated_events

# The beams, and an x and y at which the lepton leaves at η < −4. In the last, so does the struck quark.
SETTINGS = [((960, 275), 13, 2e-4, 0.5), ((18, 275), 11, 1e-5, 0.2), ((960, 275), -13, 1e-4, 0.7)]


@pytest.mark.parametrize(("energies", "lepton", "x", "y"), SETTINGS)
@pytest.mark.parametrize("definition", ["hadronic", "isigma"])
def test_a_record_keeps_its_lepton_and_hadrons_at_any_angle(energies, lepton, x, y, definition):
    beams = disfw.Beams(*energies, lepton_species={11: "e-", 13: "mu-", -13: "mu+"}[lepton])
    rows = [dis_event(x, y, energies=energies, lepton=lepton, isr=isr, fsr=0.2) for isr in (0, 0.1)]
    events = generated_events(record_of(rows), beams, disfw.Origin(truth_definition=definition))
    assert (np.log(np.tan(events.measured["lepton_theta"] / 2)) > 4).all()
    assert events.measured["hfs_count"].tolist() == [2, 2]  # the beam's photon is no hadron
    assert events.truth["y"] == pytest.approx([y, y], rel=1e-3)
    assert disfw.reconstruct(events, "isigma").x == pytest.approx([x, x], rel=1e-3)


@pytest.mark.parametrize(("beams", "q2_min"), [("960x275,mu-", 100), ("50x7000", 1)])
def test_the_built_in_generator_keeps_its_lepton(beams, q2_min):
    events = disfw.simulate(2000, beams, q2_min=q2_min)
    assert np.isfinite(events.measured["lepton_energy"]).all()
    assert np.median(disfw.reconstruct(events, "isigma").x / events.truth["x"]) == pytest.approx(1, abs=1e-3)


def test_zeus_gaussian_has_a_beam_pipe():
    exact, smeared = (
        disfw.simulate(2000, "960x275,mu-", q2_min=100, detector=d) for d in ("perfect", "zeus-gaussian")
    )
    in_pipe = np.log(np.tan(exact.measured["lepton_theta"] / 2)) > 4
    assert in_pipe.mean() > 0.5
    assert np.isnan(smeared.measured["lepton_energy"][in_pipe]).all()
    assert np.isfinite(smeared.measured["lepton_energy"][~in_pipe]).mean() > 0.99
