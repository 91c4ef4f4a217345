"""Cuts as people write them, control distributions and declared quantities, against plain NumPy."""

import numpy as np
import pytest

import dis_framework as disfw
from dis_plugins.reconstruction.classical import Electron

TOML = """
methods = [{ method = "el", selection = { y = { min = 0.1 } } }, "da"]
[samples.mc]
files = "mc.root"
[selection]
jb.y = { min = 0.05 }
veto = { max = 3, absent = "pass" }
[measurements.all]
truth.x = [0.008, 0.03, 0.4]
[measurements.high]
truth.x = [0.008, 0.03, 0.4]
selection."da.q2" = { min = 800 }
phase_space.q2 = { min = 800 }
[controls]
lepton_energy = [0, 20, 30, 60]
"da.y" = true
"""


@pytest.fixture(scope="module")
def vetoed(events):
    rng = np.random.default_rng(1)
    return events.with_columns(
        veto=np.where(rng.random(len(events)) < 0.7, np.nan, rng.uniform(0, 9, len(events)))
    )


@pytest.fixture(scope="module")
def result(vetoed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("selections")
    disfw.write(folder / "mc.root", vetoed)
    (folder / "a.toml").write_text("projection.luminosity = 10\n" + TOML)
    disfw.run(folder / "a.toml").save(folder / "result.npz")
    return disfw.load_result(folder)


@pytest.fixture(scope="module")
def masks(vetoed):
    el, da, jb = (disfw.reconstruct(vetoed, method) for method in ("el", "da", "jb"))
    cuts = {"jb.y": jb.y >= 0.05, "veto": ~(vetoed.measured["veto"] >= 3), "y": el.y >= 0.1}
    return {"el": el.valid, "da": da.valid, "da.q2": da.q2 >= 800} | cuts


def left(masks, *names):
    return np.all([masks[name] for name in names], axis=0)


def test_cuts_by_method_by_measurement_and_on_another_method(result, masks, vetoed):
    assert result.cut_flow("mc", "da")[-1].events == left(masks, "da", "jb.y", "veto").sum()
    assert result.cut_flow("mc", "el")[-1].events == left(masks, "el", "jb.y", "veto", "y").sum()
    high = left(masks, "el", "jb.y", "veto", "y", "da.q2")
    assert result.cut_flow("mc", "el", "high")[-1].events == high.sum()
    assert result.cut_flow("mc", "el")[-2].name.endswith("or absent")
    scale = 10 * vetoed.origin.cross_section / len(vetoed)
    assert result.response("high", "el").selected.values.sum() == pytest.approx(scale * high.sum())
    true = np.histogram(vetoed.truth["x"][vetoed.truth["q2"] >= 800], [0.008, 0.03, 0.4])[0]
    np.testing.assert_allclose(result["high", "el"].events.values, scale * true)


@pytest.mark.parametrize("without", [None, "jb.y", "veto", "y"])
def test_controls_with_each_cut_left_out(result, masks, vetoed, without):
    kept = left(masks, "el", *({"jb.y", "veto", "y"} - {without}))
    counts = np.histogram(vetoed.measured["lepton_energy"][kept], [0, 20, 30, 60])[0]
    controls = result.controls("el", without)
    np.testing.assert_allclose(
        controls["lepton_energy"].simulation.values(), 10 * counts * vetoed.origin.cross_section / len(vetoed)
    )
    assert controls["da.y"].data.sum().value > 0


def test_the_band_of_a_control_is_that_of_changed_events(describe, events):
    systematics = {
        "e": {"kind": "lepton_energy", "up": 0.03, "down": 0.01},
        "l": {"kind": "luminosity", "size": 0.02},
    }
    edges = [0, 20, 30, 60]
    settings = {
        "systematics": systematics,
        "controls": {"lepton_energy": edges},
        "projection": {"luminosity": 10},
    }
    band = disfw.run(describe({"events": events}, **settings)).controls("da")["lepton_energy"].band
    energy, scale = (
        events.measured["lepton_energy"][disfw.reconstruct(events, "da").valid],
        10 * events.origin.cross_section / len(events),
    )
    up, nominal, down = (scale * np.histogram(factor * energy, edges)[0] for factor in (1.03, 1, 0.99))
    np.testing.assert_allclose(band, np.hypot((up - down) / 2, 0.02 * nominal))


def test_a_method_runs_again_only_if_its_inputs_change(describe, events):
    calls = []

    def electron(measured):
        calls.append(measured["lepton_energy"].sum())
        return Electron()(measured)

    systematics = {name: {"kind": name, "size": 0.01} for name in ("hadron_energy", "lepton_energy")}
    settings = {"methods": [electron], "selection": {"hfs_pt": {"min": 18}}, "projection": {"luminosity": 1}}
    result = disfw.run(describe({"events": events}, systematics=systematics, **settings))
    np.testing.assert_allclose(np.array(calls) / calls[0], [1, 1.01, 0.99])
    assert result["x", "electron"].events.shifts["hadron_energy"].all()  # through the cut


def test_unequal_and_uncorrelated_systematics(describe, events):
    def spectrum(**systematics):
        analysis = describe({"events": events}, methods=["el"], systematics=systematics, smooth_shifts=False)
        return disfw.run(analysis)["x", "el"].events

    unequal = spectrum(s={"kind": "lepton_energy", "up": 0.02, "down": 0.005})
    for side, size in enumerate((0.02, 0.005)):
        equal = spectrum(s={"kind": "lepton_energy", "size": size})
        np.testing.assert_allclose(unequal.sides["s"][side], equal.sides["s"][side])
    loose = spectrum(
        s={"kind": "lepton_energy", "size": 0.005, "correlated": False},
        u={"kind": "uncorrelated", "size": 0.02},
    )
    np.testing.assert_allclose(loose.covariances["s"], np.diag(equal.shifts["s"] ** 2))
    np.testing.assert_allclose(loose.covariances["u"], np.diag((0.02 * loose.values) ** 2))
    assert not loose.shifts


@pytest.mark.parametrize(
    "declaration",
    [
        {"like": "hfs_pt"},
        {"scales_with": "hadron_energy"},
        disfw.Quantity("jet pT", unit="GeV", scales_with="hadron_energy"),
    ],
)
def test_a_declared_column_behaves_as_the_standard_one(describe, events, declaration):
    true = np.sqrt(events.truth["q2"] * (1 - events.truth["y"]))
    sample = {
        "events": events.with_columns(jet_pt=events.measured["hfs_pt"], true_jet_pt=true, true_hfs_pt=true)
    }
    scale = {"s": {"kind": "hadron_energy", "size": 0.02}}

    def spectrum(name, **settings):
        bins = {"m": {"truth": {name: [15, 20, 30, 50]}}}
        return disfw.run(describe(sample, methods=["el"], measurements=bins, **settings))[
            "m", "el"
        ].differential

    own, standard = (
        spectrum("jet_pt", systematics=scale, quantities={"jet_pt": declaration}),
        spectrum("hfs_pt", systematics=scale),
    )
    assert own.unit == standard.unit == "pb/GeV"
    np.testing.assert_allclose(own.shifts["s"], standard.shifts["s"])
    assert spectrum("jet_pt").unit == "pb/[jet_pt]"
    with pytest.raises(disfw.InputError, match=r"whether the column jet_pt follows .*\[quantities\]"):
        spectrum("jet_pt", systematics=scale)


def write_into_the_weights(events):
    events.weight[:] = 2
    return events


def write_into_x(kinematics, side):
    kinematics.x[:] = 0.1
    return kinematics.y


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"systematics": {"s": {"kind": "custom", "function": lambda events: events}}},
            "systematic s: it changes no",
        ),
        ({"systematics": {"s": {"kind": "weight", "column": "ones"}}}, "systematic s: it changes no"),
        (
            {"systematics": {"s": {"kind": "custom", "function": write_into_the_weights}}},
            "systematic s: .*in place",
        ),
        ({"observables": {"o": write_into_x}, "selection": {"o": [0, 1]}}, "observable o: .*in place"),
        ({"observables": {"hfs_pt": lambda kinematics, side: kinematics.y}}, "hfs_pt is a measured column"),
        (
            {"observables": {"o": lambda kinematics, side: "no"}, "selection": {"o": [0, 1]}},
            "one number per event",
        ),
        ({"selection": {"y": {"max": 1, "absent": "yes"}}}, 'absent is "pass" or "fail"'),
        ({"selection": {"nobody.y": [0, 1]}}, "unknown quantity 'nobody.y'"),
        (
            {
                "systematics": {
                    "s": {"kind": "custom", "function": lambda e: e.with_columns(misspelt=e.weight)}
                }
            },
            "changes no",
        ),
        ({"systematics": {"s": {"kind": "custom", "function": lambda e: e[::-1]}}}, "in their order"),
        ({"unfolding": {"toys": 1}}, "toys must be"),
    ],
)
def test_mistakes_are_named(describe, events, settings, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.run(describe({"events": events.with_columns(ones=np.ones(len(events)))}, **settings))
    assert events.weight.max() == 1


@pytest.mark.parametrize("further", [{}, {"q2": [400, 1000, 1e5]}])
def test_a_last_bin_that_ends_at_a_quantitys_maximum_keeps_the_peak(describe, events, further):
    tau = np.minimum(2 * events.truth["y"], 1) + 0.002 * (events.truth["y"] > 0.8)
    sample = {"events": events.with_columns(tau1b=tau, true_tau1b=tau)}
    bins = {"m": {"truth": {"tau1b": [0, 0.5, sum([0.1] * 10)], **further}}}
    settings = {"measurements": bins, "phase_space": {"tau1b": [0, 1]}, "selection": {"tau1b": [0, 1]}}
    result = disfw.run(
        describe(sample, projection={"luminosity": len(events) / events.origin.cross_section}, **settings)
    )
    assert result["m", "da"].events.values.sum() == pytest.approx(len(events))


def test_no_column_of_the_users_silently_ignores_a_scale(describe, events):
    sample = {
        "events": events.with_columns(jet_pt=events.measured["hfs_pt"], angle=events.measured["lepton_theta"])
    }

    def shift(kind, cut, **settings):
        systematics = {"s": {"kind": kind, "size": 0.02}}
        result = disfw.run(
            describe(
                sample,
                methods=["jb" if "theta" in kind else "el"],
                selection=cut,
                systematics=systematics,
                **settings,
            )
        )
        return next(iter(result.outcomes("x").values())).events.shifts["s"]

    doubled = {"observables": {"twice": lambda kinematics, side: 2 * side["jet_pt"]}}
    for declared in ({}, {"jet_pt": {"unit": "GeV"}}):
        with pytest.raises(disfw.InputError, match="whether the column jet_pt follows"):
            shift("hadron_energy", {"twice": [36, 999]}, quantities=declared, **doubled)
    own = shift("hadron_energy", {"twice": [36, 1998]}, quantities={"jet_pt": {"like": "hfs_pt"}}, **doubled)
    np.testing.assert_allclose(own, shift("hadron_energy", {"hfs_pt": [18, 999]}))
    own = shift("lepton_theta", {"angle": [0, 2.3]}, quantities={"angle": {"like": "lepton_theta"}})
    np.testing.assert_allclose(own, shift("lepton_theta", {"lepton_theta": [0, 2.3]}))
