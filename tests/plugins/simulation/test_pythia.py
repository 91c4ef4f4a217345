import sys
from functools import cache

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

import dis_framework as disfw
from dis_plugins.particles.truth import decayed_hadrons
from dis_plugins.simulation import detectors
from dis_plugins.simulation.pythia import Pythia
from dis_plugins.simulation.pythia.collisions import record_of
from dis_plugins.simulation.pythia.engine import Engine

pythia8mc = pytest.importorskip("pythia8mc")
HERA = disfw.Beams(27.6, 920)
FLAT = "samples/hera_27.6x920_h1_flat{}.parquet"


@cache
def generated(count, beams=HERA, q2_min=200, seed=1, **options):
    return disfw.simulate(count, beams, generator="pythia", q2_min=q2_min, seed=seed, **options)


@pytest.mark.parametrize(
    ("shower", "count", "suffix", "sigma"),
    [("default", 15_000, "", 2668), ("vincia", 5_000, "_vincia", 2695)],
)
def test_agreement_with_the_reference_samples(reference_data, shower, count, suffix, sigma):
    events, reference = generated(count, shower=shower), pq.read_table(reference_data / FLAT.format(suffix))
    assert events.origin.cross_section == pytest.approx(sigma, rel=0.03)
    assert events.truth["tau1b"].mean() == pytest.approx(
        np.mean(reference["true_tau1b"].to_numpy()), abs=0.01
    )
    edges = [0, 0.01, 0.1, 1, 3, 7, 15, 30]
    expected = np.histogram(reference["true_E_isr"].to_numpy(), edges)[0] * count / len(reference)
    assert stats.chisquare(np.histogram(events.truth["e_gamma"], edges)[0], expected).pvalue > 0.001
    for name, column in (("x", "true_x"), ("y", "true_y"), ("q2", "true_Q2")):
        assert stats.ks_2samp(events.truth[name], reference[column].to_numpy()).pvalue > 0.001


def test_h1_without_noise_resolves_like_delphes(reference_data):
    mapping = {"lepton_energy": "e_E", "lepton_theta": "e_theta", "hfs_energy": "hfs_E"}
    delphes = disfw.read(reference_data / FLAT.format(""), beams=HERA, columns=mapping)
    quiet = detectors.ParticleDetector(detectors.h1().description.model_copy(update={"noise": 0}))

    def widths(events):
        measured = events.measured
        delta = measured["hfs_sigma"] + measured["lepton_energy"] * (1 - np.cos(measured["lepton_theta"]))
        events = events[(events.truth["q2"] > 220) & (delta > 45) & (delta < 62)]
        found = [disfw.reconstruct(events, method) for method in ("el", "da", "isigma")]
        ratios = [getattr(each, name) / events.truth[name] for each in found for name in ("x", "y", "q2")]
        return np.diff(np.nanquantile(ratios, [0.16, 0.84], axis=1), axis=0)

    np.testing.assert_allclose(
        widths(quiet(generated(15_000, shower="default"), 1)), widths(delphes), rtol=0.2
    )


@pytest.fixture(scope="module")
def pythia():
    pythia = pythia8mc.Pythia("", False)
    pythia.readString("Print:quiet = on")
    pythia.readString("ProcessLevel:all = off")
    pythia.init()
    return pythia


def test_below_q2_of_one_against_an_integral_over_parton_densities(pythia):
    """With α(0), which only the user's own setting gives. Pythia's usual limits would empty high y."""
    beams, own = disfw.Beams(10, 130), ("SigmaProcess:alphaEMorder = 0  ! fixed",)
    events = generated(8_000, beams, 0.3, q2_max=1, isr=False, settings=own)
    assert (events.origin.running_alpha, events.origin.radiative) == (False, False)
    assert "alphaEMorder = 0" in events.origin.description
    density, u = pythia.getPDFPtr(2212), stats.qmc.Sobol(2, seed=1).random_base2(13).T
    q2, y = 0.3 * 4 ** u[0], 0.005 ** u[1]
    f2 = [
        sum((4 if code % 2 == 0 else 1) / 9 * density.xf(code, *point) for code in (-3, -2, -1, 1, 2, 3))
        for point in zip(q2 / (y * beams.s), q2, strict=True)
    ]
    weight = 2 * np.pi / 137.036**2 * 0.38938e9 * (1 + (1 - y) ** 2) * f2 / q2 * np.log(4) * np.log(200)
    # Pythia gives the struck quark its mass afterwards, which takes that share of the lepton's momentum.
    kept = 1 - 0.33**2 * y / q2
    y, weight = 1 - (1 - y) * kept, weight * (q2 * kept > 0.3) * (q2 * kept < 1)
    edges = [0.01, 0.1, 0.3, 0.6, 0.95]
    expected = np.histogram(y, edges, weights=weight)[0] / len(y) * len(events) / events.origin.cross_section
    assert np.abs((np.histogram(events.truth["y"], edges)[0] - expected) / np.sqrt(expected)).max() < 3


def test_photoproduction_against_the_photon_flux_and_the_measured_total_cross_section():
    beams = disfw.Beams.parse("10x130,-25mrad")
    events = disfw.simulate(2_000, beams, generator="pythia-photoproduction", q2_max=0.5, w_min=45)
    y = np.linspace(45**2 / beams.s, 1, 2001)[:-1]
    least = 0.511e-3**2 * y**2 / (1 - y)
    flux = (1 + (1 - y) ** 2) * np.log(0.5 / least) / (2 * np.pi * 137.036 * y)  # its leading logarithm
    total = 67.7e6 * (y * beams.s) ** 0.0808 + 129e6 * (y * beams.s) ** -0.4525  # Donnachie and Landshoff
    assert events.origin.cross_section == pytest.approx(np.trapezoid(flux * total, y), rel=0.05)
    assert events.truth["y"].mean() == pytest.approx(np.average(y, weights=flux * total), abs=0.015)
    assert events.truth["q2"].max() < 0.5
    measured = detectors.epic()(events, 1).measured
    fake = (
        abs(measured["lepton_theta"] - events.truth["lepton_theta"]) > 0.02
    )  # slow true leptons are seen too
    assert (
        0.005 < np.mean(fake & (measured["lepton_energy"] * (1 - np.cos(measured["lepton_theta"])) < 5)) < 0.1
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [({"q2_max": 3}, "q2_max must"), ({"w_min": 2}, "w_min must"), ({"w_min": 70}, "no room")],
)
def test_bad_options_of_photoproduction(options, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.simulate(1, "10x130", generator="pythia-photoproduction", **{"q2_max": 1} | options)


def test_an_ion_is_a_mix_of_nucleons_by_their_cross_sections():
    """In charged current a proton has about twice a neutron's cross section."""
    proton, neutron, helium = (
        generated(count, f"10x110,{hadron}", 100, current="charged", isr=False)
        for hadron, count in (("p", 1), ("n", 1), ("He3", 3_000))
    )
    parts = np.array([2 * proton.origin.cross_section, neutron.origin.cross_section]) / 3
    assert helium.origin.cross_section == pytest.approx(parts.sum())
    assert helium.beams.hadron_species == "He3"
    on_proton = ak.to_numpy(ak.sum(helium.truth.stable_particles["charge"], axis=1)) == 0
    assert parts[0] / parts.sum() > 0.75
    for half in np.split(on_proton, 2):
        assert half.mean() == pytest.approx(parts[0] / parts.sum(), abs=0.035)


def test_charged_current_against_an_integral_over_parton_densities(pythia):
    events = generated(6_000, current="charged")
    density, u = pythia.getPDFPtr(2212), stats.qmc.Sobol(3, seed=1).random_base2(15).T
    span = np.log(HERA.s / 200)
    q2, x = 200 * np.exp(span * u[0]), np.exp(-span * u[1])
    partons = np.array(
        [[density.xf(code, *point) for code in (2, 4, -1, -3)] for point in zip(x, q2, strict=True)]
    )
    beta = (np.log(q2 / 0.511e-3**2) - 1) / (137.036 * np.pi)
    z = np.maximum(1 - u[2] ** (1 / beta), 1e-9)
    y = q2 / (x * z * HERA.s)
    weight = (partons[:, :2].sum(axis=1) + (1 - y) ** 2 * partons[:, 2:].sum(axis=1)) * (y < 1) * q2 * span**2
    weight *= (
        1.1664e-5**2
        / (2 * np.pi)
        * 0.38938e9
        / (1 + q2 / 80.385**2) ** 2
        * (1 + z * z)
        / 2
        * (1 + 0.75 * beta)
    )
    assert events.origin.cross_section == pytest.approx(
        weight.mean(), rel=0.05
    )  # Pythia has no G_F, but α/sin²θ
    for cut in (0.02, 0.2, 0.5):
        expected = weight[1 - z > cut].sum() / weight.sum() * len(events)
        assert (events.truth["e_gamma"] > cut * 27.6).sum() == pytest.approx(
            expected, abs=3.5 * expected**0.5
        )
    assert np.isnan(events.measured["lepton_energy"]).mean() > 0.97
    assert np.median(disfw.reconstruct(events, "jb").q2 / events.truth["q2"]) == pytest.approx(1, abs=0.01)


def test_slices_in_q2_add_up():
    whole = generated(15_000, shower="default")
    part = generated(2_000, q2_max=300)
    generated_q2 = part.truth["q2_generated"]
    assert (len(part), part.origin.q2_range) == (2_000, (200, 300))
    assert 200 <= generated_q2.min() < 201 < 299 < generated_q2.max() <= 300
    share = (whole.truth["q2_generated"] < 300).mean()
    assert part.origin.cross_section == pytest.approx(share * whole.origin.cross_section, rel=0.03)


@pytest.mark.parametrize("beams", ["18x275,-25mrad", "10x130,mu+,n"])
def test_momentum_and_charge_are_conserved(beams):
    events = generated(1_500, beams, q2_min=10)
    stated, particles = events.beams, events.truth.stable_particles
    p = np.sqrt(stated.hadron**2 - stated.hadron_type.mass**2)
    angle = stated.crossing_angle
    totals = {"px": p * np.sin(angle), "py": 0, "pz": p * np.cos(angle) - stated.lepton}
    totals |= {
        "energy": stated.lepton + stated.hadron,
        "charge": stated.lepton_type.charge + stated.hadron_type.charge,
    }
    for name, total in totals.items():
        np.testing.assert_allclose(ak.sum(particles[name], axis=1), total, atol=0.03)
    found = disfw.reconstruct(events, "isigma")
    assert (np.abs(found.q2 / events.truth["q2"] - 1) < 0.02).mean() > 0.85
    assert np.quantile(np.abs(events.truth["q2"] / events.truth["q2_generated"] - 1), 0.95) < 0.005
    if angle:
        assert events.origin.cross_section == pytest.approx(68_900, rel=0.03)


@pytest.mark.parametrize("shower", ["default", "vincia"])
def test_radiation_can_be_switched_off(shower):
    def radiates(events):
        truth = events.truth
        bare = 4 * (27.6 - truth["e_gamma"]) * truth["lepton_energy"] * np.cos(truth["lepton_theta"] / 2) ** 2
        return np.mean(bare < 0.9 * truth["q2"])

    plain = generated(400, isr=False, fsr=False, shower=shower)
    assert not plain.truth["e_gamma"].any()
    assert radiates(plain) == 0
    assert 0.02 < radiates(generated(15_000 if shower == "default" else 5_000, shower=shower)) < 0.1


def test_the_seed_fixes_the_events_and_nothing_is_printed(capfd):
    first, again, other = (generated.__wrapped__(50, seed=seed).truth["x"] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.isin(first, other).any()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"q2_min": 0.05}, "0.1 ≤ q2_min.*pythia-photoproduction"),
        ({"q2_min": 1e5}, "no room"),
        ({"shower": "dire"}, "'default' or 'vincia'"),
        ({"lepton_finder": "best"}, "unknown lepton finder"),
        ({"settings": "PDF:pSetx = 8"}, "does not know the setting 'PDF:pSetx = 8'"),
        ({"settings": "StringZ:aLund = 0,5"}, "does not allow its value"),
        ({"settings": "StringZ:aLund = 50"}, "does not allow its value"),
        ({"settings": "HadronLevel:Decay = of"}, "does not allow its value"),
        ({"settings": "PDF:pSet 8"}, "key = value"),
        ({"settings": " beams:eCM=100"}, "beams are those of the simulation"),
        ({"settings": "PhaseSpace::Q2Min = 5"}, "use q2_min"),
        ({"settings": "PhaseSpace:bias2Selection = on"}, "unweighted"),
        ({"settings": "SigmaProcess:alphaEMorder = -1"}, "α either runs"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(disfw.InputError, match=message):
        generated(1, **options)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pythia8mc", None)
    with pytest.raises(disfw.InputError, match=r'pip install "dis-framework\[pythia\]"'):
        generated(1)


def test_every_hadron_that_pythia_decays_is_kept_the_remnants_too():
    """Against Pythia's own mark on the products of a decay."""
    beams = disfw.Beams(18, 275)
    engine = Engine(beams, Pythia(q2_min=10)._lines(), seed=1)
    particles = ak.drop_none(engine.generate(np.zeros((200, 6))), axis=0).prt
    decays = particles[abs(particles.status[particles.daughter1]) == 91]
    assert ak.any(decays.status == -63)  # made of the proton's remnant
    found = decayed_hadrons(record_of(particles, beams, np.zeros((4, len(particles)))))
    assert found.to_awkward().pdg.tolist() == decays.id[abs(decays.id) > 100].tolist()
