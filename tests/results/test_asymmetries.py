"""Asymmetries of hadrons that were drawn from a known cross section."""

from functools import partial

import numpy as np
import pytest
from iminuit import Minuit
from spin_cases import CAHN, COLLINS, CUTS, SIVERS, analysis_of, data, p_value, toy

import dis_framework as disfw
from dis_framework.results.summary import notes

HOLE = (0.3, 1.8)
STATES = {"up": (0.8, 36_000), "down": (-0.7, 24_000)}  # the polarisation, and the events
Z = [0.1, 0.25, 0.8]
VERTICAL = {"hadron": 0.7, "direction": "vertical"}


def modulation(spin):
    def of(h):
        sign = np.where(abs(h.pdg) == 211, 1, -1)
        return -0.25 * np.cos(h.phi) + spin * sign * (
            0.35 * np.sin(h.phi - h.phi_s) + 0.25 * np.sin(h.phi + h.phi_s)
        )

    return of


def polarised(modulation=modulation, **options):
    """The samples, and the true hadrons of each."""
    samples, hadrons = {}, {}
    for seed, (name, (spin, count)) in enumerate(STATES.items(), 2):
        events, hadrons[name] = toy.generate(count, seed, modulation(spin), **options)
        samples[name] = data(events, count / events.origin.cross_section, hadron=spin, direction="vertical")
    return samples, hadrons


def of_hadrons(*asymmetries, **keys):
    truth = {"z": Z, "species": ["pi+", "K+"]}
    return {"a": {"per": "hadron", "truth": truth, "asymmetries": list(asymmetries), **keys}}


@pytest.fixture(scope="module")
def samples():
    """The data have half the simulation's kaons, and an unpolarised cos φ that it lacks."""
    return {"mc": {"events": toy.generate(60_000, 1, hole=HOLE)[0]}, **polarised(kaons=0.5, hole=HOLE)[0]}


@pytest.fixture(scope="module")
def result(samples):
    systematics = {"spin": {"kind": "polarisation", "beam": "hadron", "size": 0.02}}
    measurements = of_hadrons(SIVERS, COLLINS, CAHN)
    return disfw.run(analysis_of(samples, measurements, systematics=systematics, methods=["el", "da"]))


def signs(spectrum):
    return np.where(spectrum.at("species") == 211, 1, -1)


@pytest.mark.parametrize("method", ["el", "da", "best"])
def test_opposite_amplitudes_of_mixed_species_come_back(result, method):
    outcome = result["a", method]
    assert list(outcome.asymmetries) == [SIVERS, COLLINS, CAHN]
    sivers, collins, cahn = outcome.asymmetries.values()
    assert len(sivers.values) == 4
    assert p_value(sivers, 0.35 * signs(sivers)) > 0.001
    assert p_value(collins, 0.25 * signs(collins)) > 0.001
    assert p_value(cahn, -0.25) > 0.001
    assert p_value(sivers.where(species="K+"), 0) < 1e-6
    assert p_value(outcome.events, outcome.events.truth) > 0.001


def test_the_polarisation_scales_what_is_polarised(result):
    sivers, _, cahn = result["a", "el"].asymmetries.values()
    up, down = sivers.sides["spin"]
    np.testing.assert_allclose([up, down], np.outer([1 / 1.02 - 1, 1 / 0.98 - 1], sivers.values), rtol=1e-3)
    np.testing.assert_allclose(cahn.shifts["spin"], 0, atol=1e-9)


def test_the_summary_has_each_methods_statistical_error(result):
    events = result["a", "el"].events
    row = next(row.split() for row in repr(result).splitlines() if row.split()[:2] == ["a", "el"])
    assert row[5] == f"{np.median(events.statistical_errors / events.values):.1%}"


def test_methods_share_their_statistics(result):
    el, da = (result["a", method].asymmetries[SIVERS] for method in ("el", "da"))
    assert ((el - da).statistical_errors < 0.6 * el.statistical_errors).all()


def test_a_stored_result_gives_the_same(result, tmp_path):
    result.save(tmp_path / "result.npz")
    for name, again in disfw.load_result(tmp_path / "result.npz")["a", "el"].asymmetries.items():
        first = result["a", "el"].asymmetries[name]
        np.testing.assert_allclose([again.values, again.errors], [first.values, first.errors], rtol=1e-9)


def test_chunks_change_nothing(result, samples):
    analysis = analysis_of(samples, of_hadrons(SIVERS, COLLINS, CAHN))
    again, first = disfw.run(analysis, chunk_size=7000)["a", "el"], result["a", "el"]
    for name, spectrum in again.asymmetries.items():
        np.testing.assert_allclose(spectrum.values, first.asymmetries[name].values, rtol=1e-6)
        np.testing.assert_allclose(
            spectrum.statistical_errors, first.asymmetries[name].statistical_errors, rtol=1e-6
        )


def test_an_acceptance_that_the_simulation_lacks_cancels(samples):
    """The data lose a third of the angle φ + φ_S, so its sine no longer averages to zero."""
    marked = {
        name: sample
        | {"events": sample["events"].with_columns(lossy=np.full(len(sample["events"]), name != "mc"))}
        for name, sample in samples.items()
    }
    measurements = of_hadrons(SIVERS, COLLINS, entry_selection={"lossy * sin(phi + phi_s)": {"max": 0.5}})
    collins = disfw.run(analysis_of(marked, measurements))["a", "el"].asymmetries[COLLINS]
    assert p_value(collins, 0.25 * signs(collins)) > 0.001


def test_an_unpolarised_modulation_corrects_the_acceptance(samples):
    """Only a half of φ is seen, where the data have 16% fewer hadrons than a flat simulation suggests."""
    half = {"entry_selection": {"cos(phi)": {"min": 0}}}
    measurements = {"with": of_hadrons(CAHN, **half)["a"], "without": of_hadrons(**half)["a"]}
    result = disfw.run(analysis_of(samples, measurements))
    corrected, plain = (result[name, "el"].events for name in measurements)
    assert p_value(corrected, corrected.truth) > 0.001
    assert p_value(plain, plain.truth) < 1e-10


@pytest.fixture(scope="module")
def perfect():
    options = {"seen_by": toy.detector(**toy.PERFECT), "smeared": False}
    samples, hadrons = polarised(lambda spin: lambda h: modulation(spin)(h) + 0.25 * np.cos(h.phi), **options)
    return {"mc": {"events": toy.generate(10_000, 1, **options)[0]}, **samples}, hadrons


def deviance(sines, spins, amplitudes):
    """Of each hadron's spin state, given its angles. So the unpolarised rate drops out, as it does for us."""
    mean_spin = np.average([spin for spin, _ in STATES.values()], weights=[n for _, n in STATES.values()])
    asymmetry = sines @ amplitudes
    return -2 * np.log((1 + spins * asymmetry) / (1 + mean_spin * asymmetry)).sum()


def test_a_perfect_detector_gives_the_unbinned_likelihood(perfect):
    samples, hadrons = perfect
    cuts = {"y": CUTS["y"]}
    outcome = disfw.run(
        analysis_of(
            samples, of_hadrons(SIVERS, COLLINS), selection=cuts, phase_space=cuts, accept=["generator_cut"]
        )
    )["a", "el"]
    sivers, collins = outcome.asymmetries.values()
    for row, ((low, _), (high, _), (_, pdg)) in enumerate(
        zip(sivers.binning.lower, sivers.binning.upper, sivers.points, strict=True)
    ):
        sines, spins = [], []
        for name, h in hadrons.items():
            own = (h.pdg == pdg) & (low <= h.z) & (h.z < high) & (h.y >= 0.1) & (h.y < 0.9)
            sines.append(np.sin([h.phi - h.phi_s, h.phi + h.phi_s]).T[own])
            spins.append(np.full(own.sum(), STATES[name][0]))
        fit = Minuit(partial(deviance, np.concatenate(sines), np.concatenate(spins)), np.zeros(2), name="ab")
        fit.limits = (-0.55, 0.55)
        fit.migrad().hesse()
        np.testing.assert_allclose([sivers.errors[row], collins.errors[row]], fit.errors, rtol=0.05)
        np.testing.assert_allclose([sivers.values[row], collins.values[row]], fit.values, atol=fit.errors[0])


def test_hadrons_of_one_event_are_not_independent(perfect):
    """Listing every hadron twice tells nothing new."""

    def twice(kinematics, side):
        once = disfw.observe("hadron", kinematics, side)
        return np.concatenate([once, once], axis=1)

    class Twice:
        __call__ = staticmethod(twice)

        def match(self, measured, true):
            return np.where(
                measured.spread(measured.counts == true.counts),
                measured.spread(true.offsets[:-1] - measured.offsets[:-1]) + np.arange(len(measured.owner)),
                -1,
            )

    measurements = {
        per: {"per": per, "truth": {"z": Z}, "asymmetries": [SIVERS]} for per in ("hadron", "twice")
    }
    result = disfw.run(analysis_of(perfect[0], measurements, collections={"twice": Twice()}))
    once, doubled = (result[name, "el"].asymmetries[SIVERS] for name in measurements)
    np.testing.assert_allclose(doubled.statistical_errors, once.statistical_errors, rtol=0.01)
    assert ((once - doubled).statistical_errors < 0.05 * once.statistical_errors).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {
                "asymmetries": [SIVERS, COLLINS],
                "selection": {"abs(phi_s - pi)": {"max": 0.015}},
                "truth": {"z": [0.1, 0.8]},
            },
            r"cannot tell 'UT sin\(phi-phi_s\)' from 'UT sin\(phi\+phi_s\)'",
        ),
        ({"asymmetries": [SIVERS, "UT 2*sin(phi_s-phi)"]}, "cannot tell"),
        ({"asymmetries": ["UU abs(charge)"]}, "from the unpolarised rate"),
        ({"asymmetries": ["UT sin(phi_j)"]}, "phi_j"),
        ({"asymmetries": ["UT sqrt(sin(phi))"]}, "NaN"),
    ],
)
def test_modulations_that_cannot_be_had(perfect, keys, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.run(analysis_of(perfect[0], {"a": of_hadrons()["a"] | keys}))["a", "el"]


AMPLITUDES = {SIVERS: {"pi+": "0.6 * z", "K+": -0.3}, CAHN: -0.2, COLLINS: 0.2}


def injected(samples, **settings):
    measurements = of_hadrons(SIVERS, CAHN, COLLINS, inject=AMPLITUDES)
    polarisation = {"hadron": 0.8, "direction": "vertical"}
    return disfw.run(analysis_of({"mc": samples["mc"]}, measurements, polarisation=polarisation, **settings))


def test_injected_amplitudes_come_back_from_pseudo_data(samples):
    outcome = injected(samples, split={"pseudo_data": 0.6})["a", "el"]
    for spectrum in (*outcome.asymmetries.values(), outcome.events):
        assert p_value(spectrum, spectrum.truth) > 0.001
        assert p_value(spectrum, 0) < 1e-6
    # dn/dz falls as 1/z
    np.testing.assert_allclose(
        outcome.asymmetries[SIVERS].where(species="pi+").truth,
        0.6 * np.diff(Z) / np.diff(np.log(Z)),
        rtol=0.02,
    )
    np.testing.assert_allclose(outcome.asymmetries[CAHN].truth, -0.2, atol=0.04)


def test_a_projection_lies_on_the_model_with_the_errors_of_data(samples, result):
    luminosity = sum(samples[name]["luminosity"] for name in STATES)
    projected = injected(samples, projection={"luminosity": 100 * luminosity})["a", "el"].asymmetries
    np.testing.assert_allclose(projected[COLLINS].values, 0.2)
    np.testing.assert_allclose(projected[SIVERS].where(species="K+").values, -0.3)
    measured = result["a", "el"].asymmetries
    effective = 0.75 * np.sqrt(4 * 0.6 * 0.4)  # the data's polarisation, with their unequal luminosities
    for name, scale in ((SIVERS, 0.8 / effective), (CAHN, 1.0)):
        ours, theirs = (each[name].where(species="pi+").statistical_errors for each in (projected, measured))
        np.testing.assert_allclose(10 * scale * ours, theirs, rtol=0.1)
    assert set(projected[SIVERS].covariances) == {"data"}


def test_pairs_and_a_formula_of_the_user(samples):
    names = ["UT sin(phi_r+phi_s)*sin(theta)", "UT mass * sin(phi_r)"]
    pairs = {"per": "pair", "truth": {"z": [0.2, 1.6]}, "asymmetries": names, "inject": {names[0]: 0.5}}
    polarisation = {"hadron": 1, "direction": "vertical"}
    settings = {"polarisation": polarisation, "split": {"pseudo_data": 0.4}}
    outcome = disfw.run(analysis_of({"mc": samples["mc"]}, {"a": pairs}, **settings))["a", "el"]
    first, second = outcome.asymmetries.values()
    assert p_value(first, 0.5) > 0.001
    assert p_value(second, 0) > 0.001
    assert first.errors < 0.05


def test_unpolarised_terms_beside_a_prediction_and_a_simulated_background(samples):
    other = {"events": samples["up"]["events"], "role": "prediction"}
    walls = {"events": samples["down"]["events"], "role": "background", "scale": 0.3}
    measurements = of_hadrons(SIVERS, CAHN, inject={SIVERS: 0.4}) | {"plain": of_hadrons()["a"]}
    settings = {"polarisation": {"hadron": 1, "direction": "vertical"}, "split": {"pseudo_data": 0.5}}
    result = disfw.run(
        analysis_of({"mc": samples["mc"], "other": other, "walls": walls}, measurements, **settings)
    )
    assert p_value(result["a", "el"].asymmetries[SIVERS], 0.4) > 0.001
    for label in ("truth", "other"):
        np.testing.assert_allclose(result["a", label].events.errors, result["plain", label].events.errors)


@pytest.mark.parametrize("simulated", [0, -0.4])
def test_an_unpolarised_cos_phi_leaks_into_no_polarised_term(simulated):
    """The same hadrons serve both spin states, weighted by the cross section, so little noise is left."""
    options = {"seen_by": toy.detector(**toy.PERFECT), "smeared": False}
    events, h = toy.generate(40_000, 1, **options)
    owner = events.truth.hadrons.owner
    is_alone = np.bincount(owner, minlength=len(events))[owner] == 1
    events, phi = events[owner[is_alone]], h.phi[is_alone]
    samples = {
        "mc": {"events": events.with_columns(weight=1 + simulated * np.cos(phi)), "generated": len(events)}
    }
    for spin in (1, -1):
        weighted = events.with_columns(weight=1 - 0.4 * np.cos(phi) + 0.4 * spin)
        samples[f"{spin:+}"] = data(weighted, 1.0, lepton=spin, hadron=1)
    measurement = {"per": "hadron", "truth": {"z": [0.1, 0.8]}, "asymmetries": ["LL", "LL cos(phi_h)"]}
    plain, cos = disfw.run(analysis_of(samples, {"a": measurement}, accept=["copies"]))[
        "a", "el"
    ].asymmetries.values()
    assert plain.values == pytest.approx(0.4, abs=0.015)
    assert cos.values == pytest.approx(0, abs=0.03)  # a fit of the ratio of the rates gives 0.17


@pytest.mark.parametrize("frame", ["breit", "head-on"])
def test_a_jet_of_one_hadron_has_its_asymmetries(perfect, frame):
    pytest.importorskip("fastjet")
    jets = {"jet": {"kind": "jet", "frame": frame, "radius": 0.002, "pt_min": 0.01}}
    measurements = {
        per: {"per": per, "truth": {"z": Z}, "asymmetries": [SIVERS, COLLINS]} for per in ("hadron", "jet")
    }
    samples = {name: sample | {"events": sample["events"][:5000]} for name, sample in perfect[0].items()}
    samples["mc"]["generated"] = 5000
    result = disfw.run(analysis_of(samples, measurements, collections=jets, accept=["luminosity"]))
    for name, of_hadrons in result["hadron", "el"].asymmetries.items():
        np.testing.assert_allclose(
            result["jet", "el"].asymmetries[name].values, of_hadrons.values, atol=0.005
        )


def test_a_bin_that_is_fed_from_outside_the_phase_space_is_not_reported(samples):
    """The selection starts at Q² = 12 GeV², so that about half of its events lie below 24."""
    tighter = CUTS | {"q2": {"min": 24}}
    leaking = analysis_of(
        {"mc": samples["mc"]}, of_hadrons(SIVERS), phase_space=tighter, polarisation=VERTICAL
    )
    with pytest.raises(disfw.InputError, match=r"repeat the cuts of \[phase_space\] in \[selection\]"):
        disfw.run(leaking)["a", "el"]
    assert disfw.run(leaking.replace(selection=tighter))["a", "el"].reported.all()


def test_the_noise_of_a_projection_is_kept_for_the_counts_and_noted_for_the_amplitudes(samples):
    """Only the fitted cos φ stands between the unfolded counts and those that are published."""
    analysis = analysis_of(
        {"mc": samples["mc"]},
        of_hadrons(SIVERS, inject={SIVERS: 0.3}),
        polarisation=VERTICAL,
        projection={"luminosity": 1e8},
        systematics={"smearing": {"kind": "lepton_resolution", "size": 0.002}},
    )
    result = disfw.run(analysis)
    assert (result["a", "el"].spectrum.shift_errors["smearing"] > 0).all()
    assert any("smearing may be mostly noise" in note and SIVERS in note for note in notes(result, "a"))
