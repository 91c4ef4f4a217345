"""Inclusive asymmetries: spin states, their luminosities and their errors, and the way to A₁ and g₁."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spin_cases import SIVERS, X, analysis_of, data, helicity_state, inclusive, p_value, toy

import dis_framework as disfw
from dis_framework.config.polarisation import Polarisation
from dis_framework.results.sums.spin_states import SpinStates, State

LL = {"a": {"truth": {"x": X}, "asymmetries": ["LL"]}}
COUNTS = {(1, 1): 24_000, (1, -1): 12_000, (-1, 1): 16_000, (-1, -1): 14_000}
LEPTON, HADRON = 0.8, 0.6


@pytest.fixture(scope="module")
def samples():
    """A_LL is 0.5, and each beam has a single-spin asymmetry too."""
    samples = {"mc": {"events": inclusive(60_000, 0)}}
    for seed, (signs, count) in enumerate(COUNTS.items(), 1):
        lepton, hadron = np.multiply(signs, (LEPTON, HADRON))
        asymmetry = 0.5 * lepton * hadron + 0.3 * lepton + 0.4 * hadron
        events, luminosity = helicity_state(count, seed, lambda x, y, a=asymmetry: a + 0 * x)
        samples["".join("0+-"[sign] for sign in signs)] = data(
            events, luminosity, lepton=lepton, hadron=hadron
        )
    return samples


@pytest.fixture(scope="module")
def result(samples):
    systematics = {
        "lepton": {"kind": "polarisation", "beam": "lepton", "size": 0.01},
        "parallel": {"kind": "relative_luminosity", "states": ["++", "--"], "size": 0.002},
        "luminosity": {"kind": "luminosity", "size": 0.05},
    }
    measurements = LL | {"plain": {"truth": {"x": X}}, "all": LL["a"] | {"asymmetries": ["LU", "UL", "LL"]}}
    return disfw.run(analysis_of(samples, measurements, systematics=systematics))


def test_each_term_comes_out_alone_at_unequal_luminosities(result):
    assert p_value(result["a", "el"].asymmetries["LL"], 0.5) > 0.001
    for name, expected in {"LU": 0.3, "UL": 0.4, "LL": 0.5}.items():
        assert p_value(result["all", "el"].asymmetries[name], expected) > 0.001
    assert result["a", "el"].g1 is None


def test_cross_sections_are_those_of_unpolarised_beams(result, samples):
    plain, born = result["plain", "el"].born, result["a", "el"].born
    assert p_value(plain, plain.simulation) > 0.001
    np.testing.assert_allclose([born.values, born.errors], [plain.values, plain.errors], rtol=1e-3)
    summed = sum(len(samples[name]["events"]) for name in samples if name != "mc") / sum(COUNTS.values())
    assert summed > 1.1  # which is what adding the states up would give


def test_the_systematics_have_their_closed_forms(result):
    a = result["a", "el"].asymmetries["LL"]
    np.testing.assert_allclose(a.shifts["lepton"], -0.01 * a.values, rtol=0.01)
    polarisation = LEPTON * HADRON
    expected = -0.002 / 2 * (1 - (polarisation * a.values) ** 2) / polarisation
    np.testing.assert_allclose(a.shifts["parallel"], expected, rtol=0.02)
    assert not a.shifts["luminosity"].any()


def test_the_error_is_that_of_counting(result, samples):
    """The usual formula: the asymmetry of four rates, each with its Poisson error."""
    rates, variances, signs = [], [], np.prod(list(COUNTS), axis=1)
    for name in ("++", "+-", "-+", "--"):
        true, luminosity = samples[name]["events"].truth, samples[name]["luminosity"]
        counts = np.histogram(true["x"][(true["y"] > 0.1) & (true["y"] < 0.9) & (true["q2"] > 12)], X)[0]
        rates.append(counts / luminosity)
        variances.append(counts / luminosity**2)
    total = np.sum(rates, axis=0)
    raw = signs @ rates / total
    errors = np.sqrt(((signs[:, None] - raw) ** 2 * variances).sum(axis=0)) / total
    a = result["a", "el"].asymmetries["LL"]
    np.testing.assert_allclose(a.values, raw / (LEPTON * HADRON), rtol=2e-3)
    np.testing.assert_allclose(a.statistical_errors, errors / (LEPTON * HADRON), rtol=2e-3)


def mixed(samples, **polarisation):
    """All four states in one sample, with their polarisations in columns."""
    parts = []
    for name, sample in samples.items():
        if name != "mc":
            ones, given = np.ones(len(sample["events"])), sample["polarisation"]
            parts.append(
                sample["events"].with_columns(
                    helicity=np.sign(given["lepton"]) * ones, spin=given["hadron"] * ones
                )
            )
    given = {"lepton": f"{LEPTON} * helicity", "hadron": "spin", **polarisation}
    return {
        "mc": samples["mc"],
        "data": {"events": disfw.Events.concatenate(parts), "role": "data", "polarisation": given},
    }


def test_states_in_columns_give_what_samples_give(samples, result):
    luminosities = {name: sample["luminosity"] for name, sample in samples.items() if name != "mc"}
    again = disfw.run(analysis_of(mixed(samples, luminosities=luminosities), LL), chunk_size=9000)
    ours, theirs = (each["a", "el"].asymmetries["LL"] for each in (again, result))
    np.testing.assert_allclose(
        [ours.values, ours.statistical_errors], [theirs.values, theirs.statistical_errors], rtol=1e-6
    )
    assert again.luminosity == pytest.approx(result.luminosity)


def test_a_few_events_that_stray_keep_the_error_of_no_asymmetry(samples):
    """12 against 4 is two sigma from zero. The binomial error at the fitted 0.5 would make it 2.3."""
    events = inclusive(400, 9)
    y, q2 = events.truth["y"], events.truth["q2"]
    few = events[np.flatnonzero((q2 > 20) & (y > 0.2) & (y < 0.7))[:16]]
    luminosity = 40 / events.origin.cross_section
    states = {"+": data(few[:12], luminosity, lepton=1), "-": data(few[12:], luminosity, lepton=-1)}
    one_bin = {"a": {"truth": {"x": [X[0], 1]}, "asymmetries": ["LU"]}}
    result = disfw.run(analysis_of({"mc": samples["mc"], **states}, one_bin))
    asymmetry = result["a", "el"].asymmetries["LU"]
    assert asymmetry.values / asymmetry.statistical_errors == pytest.approx([2], rel=0.03)


def test_an_unknown_helicity_is_the_state_0(samples):
    """HIPO's reader gives NaN for it."""
    unknown = mixed(samples, luminosities=dict.fromkeys(["++", "+-", "-+", "--"], 1))
    events = unknown["data"]["events"]
    helicity = np.where(np.arange(len(events)) < 2, np.nan, events.measured["helicity"])
    unknown["data"]["events"] = events.with_columns(helicity=helicity)
    with pytest.raises(disfw.InputError, match=r'state "0[+-]" has events, and luminosities lacks it'):
        disfw.run(analysis_of(unknown, LL))


def test_a_polarisation_of_varying_size_is_averaged_over_the_luminosity(samples):
    """Sizes of 0.2 and 0.9 share the luminosity. With A = 0.5, the events' means are 0.60 and −0.47."""
    events, parts, start = inclusive(120_000, 1), [], 0
    for degree in (0.2, 0.9, -0.2, -0.9):
        count = round(30_000 * (1 + 0.5 * degree))
        parts.append(events[start : start + count].with_columns(degree=np.full(count, degree)))
        start += count
    luminosities = dict.fromkeys("+-", 60_000 / events.origin.cross_section)
    polarisation = {"lepton": "degree", "luminosities": luminosities}
    varying = {"events": disfw.Events.concatenate(parts), "role": "data", "polarisation": polarisation}
    measurement = {"truth": {"x": [0.003, 0.6]}, "asymmetries": ["LU"]}
    result = disfw.run(analysis_of({"mc": samples["mc"], "data": varying}, {"a": measurement}))
    assert [state.lepton for state in result.weighting.spin.states] == pytest.approx([0.55, -0.55], abs=0.005)
    assert result["a", "el"].asymmetries["LU"].values == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize(
    ("polarisation", "message"),
    [
        ({}, "relative luminosity is never guessed"),
        ({"luminosities": {"++": 1, "+-": 1, "--": 1}}, r'state "-\+" has events, and luminosities lacks it'),
        ({"luminosities": dict.fromkeys(["++", "+-", "-+", "--", "0+"], 1)}, "a luminosity and no events"),
        ({"lepton": "80 * helicity"}, "between −1 and 1"),
        ({"lepton": "helicty"}, "Did you mean 'helicity'"),
    ],
)
def test_faulty_columns(samples, polarisation, message):
    faulty = mixed(samples, **polarisation)
    faulty["data"]["luminosity"] = 1.5
    with pytest.raises(disfw.InputError, match=message):
        disfw.run(analysis_of(faulty, LL))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"++": {"polarisation": {"lepton": 80}}}, "between −1 and 1"),
        ({"++": {"polarisation": {"lepton": float("nan")}}}, "between −1 and 1"),
        ({"++": {"luminosity": None}}, r"samples.\+\+: each spin state needs its own luminosity"),
        ({"++": {"polarisation": None}}, "state its polarisation"),
        ({"mc": {"polarisation": {"lepton": 0.5}}}, "only data have a polarisation"),
        ({"++": {"polarisation": {"lepton": "helicity", "luminosities": {"up": 1}}}}, "name a state by"),
        ({name: {"polarisation": {"lepton": 0.5, "hadron": 0.5}} for name in ("+-", "-+")}, "either sign"),
    ],
)
def test_faulty_samples(samples, change, message):
    with pytest.raises(disfw.InputError, match=message):
        analysis_of({name: sample | change.get(name, {}) for name, sample in samples.items()}, LL)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"asymmetries": [SIVERS]}, 'direction = "vertical"'),
        ({"asymmetries": ["sin(phi)"]}, "must start with one of"),
        ({"asymmetries": ["UU"]}, "the cross section itself"),
        ({"asymmetries": ["LU sin(2phi)", "LU sin(2 * phi)"]}, "the same modulation"),
        ({"asymmetries": ["LL y"], "depolarisation": True}, "factor is not known"),
        ({"weight": "y"}, "leave out the weight"),
        ({"asymmetries": [], "depolarisation": True}, "go with asymmetries"),
        ({"inject": {"LL": {"kaon": 0.1}}}, "species in inject"),
    ],
)
def test_faulty_measurements(samples, keys, message):
    with pytest.raises(disfw.InputError, match=message):
        analysis_of(samples, {"a": LL["a"] | keys})


def test_dilution_and_a_background_both_dilute(samples, result):
    """A third more events come from unpolarised material, which can be said in either way."""
    diluted = {"mc": samples["mc"]}
    for seed, (name, count) in enumerate(zip(("++", "+-", "-+", "--"), COUNTS.values(), strict=True), 10):
        events = disfw.Events.concatenate([samples[name]["events"], inclusive(count // 3, seed)])
        diluted[name] = samples[name] | {"events": events}
    walls = inclusive(30_000, 20)
    background = {
        "walls": {"events": walls, "role": "background", "cross_section": walls.origin.cross_section / 3}
    }
    expected = result["a", "el"].asymmetries["LL"]
    for analysis in (
        analysis_of(diluted, {"a": LL["a"] | {"dilution": 0.75}}),
        analysis_of(diluted | background, LL),
    ):
        a = disfw.run(analysis)["a", "el"].asymmetries["LL"]
        assert (abs(a.values - expected.values) < 2 * expected.statistical_errors).all()
        np.testing.assert_allclose(
            a.statistical_errors / expected.statistical_errors, (4 / 3) ** 0.5, rtol=0.08
        )


def test_periods_of_different_efficiency_fake_no_asymmetry():
    """One period has mostly one spin and loses half its events, and the other mostly the other spin."""
    samples = {}
    for seed, (period, spin, count) in enumerate(
        [
            ("a", 1, 30_000),
            ("a", -1, 8000),
            ("b", 1, 8000),
            ("b", -1, 30_000),
            ("a", 0, 20_000),
            ("b", 0, 20_000),
        ]
    ):
        events = inclusive(count, seed)
        luminosity = count / events.origin.cross_section
        events = events.with_columns(good=1.0 * ((period == "b") | (np.arange(count) % 2 == 0)))
        samples[f"{period}{spin}"] = (
            data(events, luminosity, lepton=spin) if spin else {"events": events}
        ) | {"period": period}
    measurement = {"truth": {"x": X}, "asymmetries": ["LU"], "selection": {"good": {"min": 0.5}}}
    a = disfw.run(analysis_of(samples, {"a": measurement}))["a", "el"].asymmetries["LU"]
    assert p_value(a, 0) > 0.001
    assert a.errors[0] < 0.02


magnitudes = st.floats(0.1, 1)


@given(st.lists(st.tuples(st.floats(0.1, 10), magnitudes, magnitudes), min_size=4, max_size=4))
def test_each_terms_weights_cancel_the_others(drawn):
    states = [
        State("s", 0, None, luminosity, Polarisation(), a * lepton, b * hadron, a * b * lepton * hadron)
        for (a, b), (luminosity, lepton, hadron) in zip(COUNTS, drawn, strict=True)
    ]
    spin, terms = SpinStates(states), ["UU", "LU", "UL", "LL"]
    sums = np.array([[spin.shares @ (spin.weights[a] * spin.degrees[b]) for b in terms] for a in terms])
    np.testing.assert_allclose(sums / sums.diagonal()[:, None], np.eye(4), atol=1e-8)
    assert sums[0, 0] == pytest.approx(1)


def test_a1_of_the_polarised_djangoh_sample(reference_data):
    folder = reference_data / "spin/polarised"
    table = np.genfromtxt(folder / "a1_answer.csv", delimiter=",", names=True)
    states = json.loads(next(folder.glob("*.json")).read_text())["states"]
    luminosities = {
        "0+-"[s["lepton_helicity"]] + "0+-"[s["hadron_helicity"]]: s["luminosity_inv_pb"] for s in states
    }
    polarisation = {"lepton": "lepton_helicity", "hadron": "hadron_helicity", "luminosities": luminosities}
    djangoh = {"files": folder / "djangoh_10x100.parquet", "role": "data", "q2_range": {"min": 10}}
    samples = {"data": djangoh | {"polarisation": polarisation}, "mc": {"events": inclusive(200_000, 1)}}
    measurement = {"truth": {"x": [*table["x_low"], 0.8]}, "asymmetries": ["LL"], "depolarisation": True}
    cuts = {"y": [0.1, 0.9], "x": [0.03, 0.8]}
    # The sample's hadrons end at |η| = 4, and ours do not. The electron method reads none.
    settings = {"beams": "10x100", "selection": cuts, "phase_space": cuts}
    a1 = disfw.run(analysis_of(samples, {"a": measurement}, **settings))["a", "el"].asymmetries["LL"]
    assert np.mean(((a1.values - table["A1_with_Z"]) / a1.errors) ** 2) < 2.5
    np.testing.assert_allclose(a1.errors, table["error"], rtol=0.1)
    assert (abs(a1.values - table["A1_measured"]) < 0.2 * table["error"]).all()


@pytest.mark.parametrize(
    ("file", "column", "chi2"),
    [("e155_g1_over_f1", "g1_over_F1", 13.9), ("compass_a1", "A1", 17.1), ("hermes_g1", "g1", 12.2)],
)
def test_e155_describes_the_published_tables(reference_data, file, column, chi2):
    table = np.genfromtxt(reference_data / f"spin/data/{file}.csv", delimiter=",", names=True)
    model = disfw.polarised_model("e155").g1_over_f1(table["x"], table["Q2"], "27.6xfixed")
    residuals = table[column] - model * (table["F1"] if column == "g1" else 1)
    assert np.sum(residuals**2 / (table["stat"] ** 2 + table["sys"] ** 2)) == pytest.approx(chi2, abs=0.05)


def test_e155_knows_only_the_proton():
    with pytest.raises(disfw.InputError, match="of the proton"):
        disfw.polarised_model("e155").g1_over_f1(0.1, 5, "160xfixed,mu+,d")


class WithR:
    """ALLM97's F₂, and R = 0.3."""

    def structure_functions(self, x, q2, beams, current):
        f2 = disfw.theory("allm97").structure_functions(x, q2, beams).f2
        return f2, f2 * (1 + (2 * 0.938272 * x) ** 2 / q2) * 0.3 / 1.3, 0 * f2


def test_a1_allows_for_the_theorys_r():
    def a_ll(x, y):
        epsilon = (1 - y) / (1 - y + y**2 / 2)
        return 0.9 * (1 - (1 - y) * epsilon) / (1 + 0.3 * epsilon)

    samples = {"mc": {"events": inclusive(30_000, 0)}}
    for seed, sign in enumerate((1, -1), 1):
        events, luminosity = helicity_state(100_000, seed, lambda x, y, sign=sign: sign * a_ll(x, y))
        samples[f"data{seed}"] = data(events, luminosity, lepton=sign, hadron=1)
    result = disfw.run(analysis_of(samples, {"a": LL["a"] | {"depolarisation": True}}))
    assert p_value(result["a", "el"].asymmetries["LL"], 0.9) < 1e-10
    assert p_value(result.redo(cross_section={"model": WithR()})["a", "el"].asymmetries["LL"], 0.9) > 0.001


def test_real_data_need_a_theory_with_r(samples):
    recorded = dict(samples)
    for name in ("++", "+-", "-+", "--"):
        measured = samples[name]["events"].measured
        events = disfw.Events.from_columns(toy.BEAMS, **{column: measured[column] for column in measured})
        recorded[name] = samples[name] | {"events": events, "q2_range": {"min": 10}}
    result = disfw.run(analysis_of(recorded, {"a": LL["a"] | {"depolarisation": True}}))
    with pytest.raises(disfw.InputError, match="has R = 0"):
        result["a", "el"]
    assert result.redo(cross_section={"model": WithR()})["a", "el"].g1 is not None


def test_a_scan_compares_the_errors_of_the_amplitudes(result):
    errors = disfw.DesignScan({"one": result}).errors("a")
    np.testing.assert_allclose(errors.total["one"], result["a", "el"].asymmetries["LL"].errors)


def test_a_projection_of_g1_lies_on_the_model(samples):
    edges = np.geomspace(0.005, 0.5, 13)
    measurement = {"truth": {"x": edges, "q2": [12, 20, 40]}, "asymmetries": ["LL"], "depolarisation": True}
    settings = {"polarisation": {"lepton": 0.7, "hadron": 0.7}, "projection": {"luminosity": 1000}}
    analysis = analysis_of({"mc": samples["mc"]}, {"a": measurement | {"inject": {"LL": "e155"}}}, **settings)
    g1 = disfw.run(analysis.replace(cross_section={"model": WithR()}))["a", "el"].g1
    x, q2 = g1.points.T
    f2, fl, _ = WithR().structure_functions(x, q2, toy.BEAMS, "neutral")
    f1 = (f2 * (1 + (2 * 0.938272 * x) ** 2 / q2) - fl) / (2 * x)
    assert len(x) > 10
    np.testing.assert_allclose(
        g1.values, f1 * disfw.polarised_model("e155").g1_over_f1(x, q2, toy.BEAMS), rtol=0.005
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"measurements": {"a": LL["a"] | {"asymmetries": ["LL", "LU"]}}},
            r"states \+\+, -\+ cannot tell 'LL' and 'LU'",
        ),
        (
            {"systematics": {"s": {"kind": "relative_luminosity", "states": ["+"], "size": 0.01}}},
            "unknown spin state",
        ),
    ],
)
def test_what_two_states_cannot_give(samples, settings, message):
    two = {name: samples[name] for name in ("mc", "++", "-+")}
    with pytest.raises(disfw.InputError, match=message):
        disfw.run(analysis_of(two, LL).replace(**settings))
