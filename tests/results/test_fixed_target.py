"""Whole runs on a target at rest."""

import numpy as np
import pytest

import dis_framework as disfw

BEAMS = "10.6xfixed"
REGION = {"w": {"min": 2}, "y": {"max": 0.7}}
BINS = {"x": [0.15, 0.25, 0.5], "q2": [1.5, 2.2, 5]}
AVOGADRO, MILLICOULOMB = 6.02214e23, 6.24151e15  # electrons


def generate(count, seed, beams=BEAMS, **options):
    return disfw.simulate(count, beams, **{"q2_min": 0.5, "detector": "clas12", "seed": seed} | options)


def recorded(events):
    return disfw.Events.from_columns(events.beams, **events.measured)


def describe(samples, **changes):
    settings = {
        "methods": ["el"],
        "samples": {name: s if isinstance(s, dict) else {"events": s} for name, s in samples.items()},
        "selection": REGION | {"q2": {"min": 1.5}},
        "phase_space": REGION,
        "measurements": {"m": {"truth": BINS}},
        "studies": False,
    }
    return disfw.Analysis(**settings | changes)


@pytest.fixture(scope="module")
def simulation():
    return generate(500_000, 1)


@pytest.fixture(scope="module")
def data():
    events = generate(300_000, 2)
    return {
        "role": "data",
        "events": recorded(events),
        "luminosity": len(events) / events.origin.cross_section,
    }


def pulls(result):
    reduced = result["m", "el"].reduced
    return (reduced.values - disfw.theory("allm97").reduced(*reduced.points.T, result.beams)) / reduced.errors


@pytest.mark.parametrize(
    ("target", "molar_mass", "nucleons"), [("p", 1.007825, 1), ("d", 2.014102, 2), ("C12", 12, 12)]
)
def test_the_luminosity_of_a_charge_and_a_thickness(target, molar_mass, nucleons):
    def luminosity(**beam):
        data = {"role": "data", "files": "data.root", "luminosity": beam | {"thickness": 0.35}}
        return describe({"mc": {"files": "mc.root"}, "data": data}, beams=f"{BEAMS},{target}").samples["data"]

    expected = 2.5 * MILLICOULOMB * 0.35 / molar_mass * AVOGADRO * nucleons * 1e-36
    assert luminosity(charge=2.5).luminosity == pytest.approx(expected, rel=1e-5)
    assert luminosity(leptons=2.5 * MILLICOULOMB).luminosity == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("beams", "data", "empty", "message"),
    [
        (BEAMS, {"charge": 1}, None, "data.luminosity: it needs the target's thickness"),
        (BEAMS, {"thickness": 1}, None, "either the beam's charge"),
        (BEAMS, {"charge": -1, "thickness": 1}, None, "charge: should be greater than 0"),
        (BEAMS, {"charge": 1, "thicknes": 1}, None, "Did you mean 'thickness'"),
        ("18x275", {"charge": 1, "thickness": 1}, None, "need the beams of a fixed target"),
        (None, {"charge": 1, "thickness": 1}, None, "need the beams of a fixed target"),
        (BEAMS, {"charge": 1, "thickness": 1}, {"charge": 1, "thickness": 0.01}, "leave out the thickness"),
        (BEAMS, 3.0, {"charge": 1}, "empty.luminosity: it is scaled to the data by the charge"),
    ],
)
def test_luminosities_that_would_be_a_guess(beams, data, empty, message):
    samples = {"mc": {"files": "mc.root"}, "data": {"role": "data", "files": "data.root", "luminosity": data}}
    if empty:
        samples["empty"] = {"role": "background", "files": "empty.root", "luminosity": empty}
    with pytest.raises(disfw.InputError, match=message):
        describe(samples, beams=beams)


def test_an_empty_target_is_subtracted_by_its_charge(simulation, data):
    """The walls add a fifth to the data, and the empty target had half the charge."""
    walls, empty = recorded(generate(60_000, 3)), recorded(generate(30_000, 4))
    charge = data["luminosity"] / (MILLICOULOMB * 0.35 / 1.007825 * AVOGADRO * 1e-36)
    full = disfw.Events.concatenate([data["events"], walls]).with_columns(event=None)
    samples = {
        "mc": simulation,
        "data": {"role": "data", "events": full, "luminosity": {"charge": charge, "thickness": 0.35}},
    }
    assert pulls(disfw.run(describe(samples, beams=BEAMS))).min() > 4
    samples["empty"] = {"role": "background", "events": empty, "luminosity": {"charge": charge / 2}}
    assert abs(pulls(disfw.run(describe(samples, beams=BEAMS)))).max() < 3


def test_a_correction_takes_out_a_wrong_angle(simulation, data):
    events = data["events"]
    turned = events.with_columns(lepton_theta=events.measured["lepton_theta"] + 0.01)
    samples = {"mc": simulation, "data": data | {"events": turned}}
    assert pulls(disfw.run(describe(samples))).max() > 5
    corrections = {"angle": {"kind": "lepton_theta", "value": 0.01, "error": 0.0005}}
    assert abs(pulls(disfw.run(describe(samples, corrections=corrections)))).max() < 3


def test_a_simulation_that_starts_too_high_for_the_photons_stops_the_run(simulation, data):
    with pytest.raises(disfw.InputError, match=r"a photon can lift events .* generate from \(1 − y\)"):
        disfw.run(
            describe({"mc": simulation, "data": data}, selection={"q2": {"min": 1.1}, "y": {"max": 0.8}})
        )


def test_a_dead_sector_stops_the_run(simulation, data):
    events = data["events"]
    alive = recorded(events[~(abs(events.measured["lepton_phi"]) < 0.5)])
    with pytest.raises(disfw.InputError, match="differ from the simulation in lepton azimuth"):
        disfw.run(describe({"mc": simulation, "data": data | {"events": alive}}))


def test_controls_systematics_and_exports(simulation, data, tmp_path):
    systematics = {
        "scale": {"kind": "lepton_energy", "size": 0.002},
        "l": {"kind": "luminosity", "size": 0.01},
    }
    result = disfw.run(describe({"mc": simulation, "data": data}, systematics=systematics))
    assert abs(pulls(result)).max() < 3
    assert set(result.controls("el")) == {"x", "y", "q2", "lepton_energy", "lepton_theta"}
    reduced = result["m", "el"].reduced
    disfw.export_hepdata({"m": reduced}, tmp_path / "hepdata.tar.gz")
    disfw.export_xfitter(reduced, tmp_path / "table.dat")
    again = disfw.read_hepdata(tmp_path / "hepdata.tar.gz", "m")
    assert again.beams == result.beams
    np.testing.assert_allclose(again.values, reduced.values, rtol=1e-4)
    assert disfw.read_xfitter(tmp_path / "table.dat", beams=BEAMS).luminosities == {"l": result.beams}
    facts = {"quantity": "born", "unit": "pb/GeV^2", "beams": BEAMS, "current": "neutral"}
    born = disfw.Spectrum.at_points({"x": 0.2, "q2": 2}, [1.0], 0.1, **facts)
    with pytest.raises(disfw.InputError, match="neglects a fixed target's mass"):
        disfw.export_xfitter(born, tmp_path / "born.dat")


@pytest.mark.parametrize(
    ("lepton", "region", "is_good"),
    [
        ("e-", {"w": {"min": 2}, "y": {"max": 0.9}}, True),
        ("e-", {"w": {"min": 2}, "y": {"max": 0.901}}, False),
        ("e-", {"w": {"min": 1.999}, "y": {"max": 0.7}}, False),
        ("e-", {"y": [0.32, 0.7]}, True),  # with x < 0.5 that keeps W above 2 GeV
        ("e-", {"y": [0.3, 0.7]}, False),
        ("mu+", {"w": {"min": 2}, "y": {"max": 0.7}}, True),
        ("mu+", {"w": {"min": 2}, "y": {"max": 0.701}}, False),
    ],
)
def test_where_the_built_in_radiation_holds(lepton, region, is_good):
    beams = f"{BEAMS},{lepton}"
    samples = {"mc": generate(30_000, 1, beams, q2_min=1)}
    outcome = disfw.run(describe(samples, phase_space=region))["m", "el"]
    assert (outcome.reduced is not None) == is_good
    if not is_good:
        assert 'add a sample with role = "born"' in " ".join(outcome.notes)
        samples["born"] = {"role": "born", "events": generate(30_000, 2, beams, q2_min=1, isr=False)}
        assert disfw.run(describe(samples, phase_space=region))["m", "el"].reduced is not None


def test_muons_are_corrected_for_their_own_radiation():
    """Their files have few hard photons, and must not pass for a simulation without any."""
    beams, region = "160xfixed,mu+,d", REGION | {"q2": {"min": 1.5}}
    events = generate(50_000, 1, beams, q2_min=1, detector="perfect").with_origin(radiative=None)
    outcome = disfw.run(describe({"mc": events}, phase_space=region))["m", "el"]
    assert outcome.born.values / outcome.differential.values == pytest.approx(0.96, abs=0.01)
    assert "leading-log radiation" in outcome.corrections


def test_a_simulation_that_cuts_on_the_lepton_needs_a_born_sample(simulation):
    events = simulation[:50_000].with_columns(true_q2_generated=simulation.truth["q2"][:50_000])
    outcome = disfw.run(describe({"mc": events.with_origin(generator_cut="lepton")}))["m", "el"]
    assert outcome.reduced is None
    assert "cuts on the bare lepton" in " ".join(outcome.notes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["el", "da"]}, "method da: it has no meaning for a fixed target"),
        ({"methods": ["dnn"]}, "method dnn: .*it has no meaning for a fixed target"),
        ({"selection": {"delta": [1, 30]}}, "delta: it has no meaning for a fixed target"),
        ({"corrections": {"t": {"kind": "hadron_pt", "value": 1.1}}}, "corrections.t: it has no meaning"),
        ({"calibrate": True}, "calibrate: it has no meaning for a fixed target: it fits the balances"),
    ],
)
def test_what_needs_a_collider(simulation, changes, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.run(describe({"mc": simulation[:5000]}, **changes))


def test_angles_from_the_wrong_end_are_refused(simulation):
    events = simulation[:5000]
    mirrored = events.with_columns(lepton_theta=np.pi - events.measured["lepton_theta"])
    with pytest.raises(disfw.InputError, match=r"that the lepton beam runs along \+z"):
        disfw.run(describe({"mc": mirrored}))


def test_the_longitudinal_structure_function_from_two_beam_energies():
    """Rosenbluth's separation: the cross section is the flux times σ_T + ε σ_L."""
    x, q2, f2, fl, mass = 0.4, 3.0, 0.2, 0.05, 0.938272
    gamma2, runs = 4 * mass**2 * x**2 / q2, []
    for energy in (5.0, 10.6):
        y = q2 / (2 * mass * energy * x)
        epsilon = (1 - y - gamma2 * y**2 / 4) / (1 - y + y**2 / 2 + gamma2 * y**2 / 4)
        transverse = (1 + gamma2) * f2 - fl
        value = (transverse + epsilon * fl) / (1 + gamma2)
        point = {"x": x, "q2": q2}
        runs.append(
            disfw.Spectrum.at_points(point, [value], 0.001, quantity="reduced", beams=f"{energy}xfixed")
        )
    found = disfw.structure_functions(runs)
    assert [found.f2.values[0], found.fl.values[0]] == pytest.approx([f2, fl], rel=1e-5)
