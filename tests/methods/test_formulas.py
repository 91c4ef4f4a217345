"""Runs with formulas, against the same quantities given as Python functions or as columns."""

import awkward as ak
import numpy as np
import pytest
import uproot
from coffea import processor as coffea
from coffea.nanoevents import BaseSchema
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.model.randomness import mix, normal, uniform

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)

SCALE = {"e": {"kind": "lepton_energy", "size": 0.01}}
FORMULAS = {
    "pt2": {"formula": "q2 * (1 - y)", "unit": "GeV^2"},
    "pt": {"formula": "sqrt(pt2)", "unit": "GeV", "label": "pT"},
    "lw": {"formula": "log10(w)", "unit": ""},
}
PT = [20, 24, 30, 40, 80]


def assert_same_spectra(ours, theirs):
    np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-9)
    np.testing.assert_allclose(ours.covariance, theirs.covariance, rtol=1e-7, atol=1e-12)


def test_declared_formulas_are_as_observables(events, describe, assert_same, tmp_path):
    functions = {
        "pt": lambda kinematics, side: np.sqrt(kinematics.q2 * (1 - kinematics.y)),
        "lw": lambda kinematics, side: np.log10(disfw.observe("w", kinematics, side)),
    }
    common = {
        "methods": ["el"],
        "selection": {"lw": {"min": 1.8}, "jb.pt": {"min": 15}},
        "phase_space": {"lw": {"min": 1.8}},
        "controls": ["lw", "da.pt"],
        "measurements": {"pt": {"truth": {"pt": PT}}},
        "unbinned": {"u": {"truth": ["pt", "lw"]}},
        "systematics": SCALE,
    }
    reference = disfw.run(describe({"events": events}, observables=functions, **common))
    result = disfw.run(describe({"events": events}, quantities=FORMULAS, **common))
    assert_same(result, reference)
    assert np.abs(result["pt", "el"].spectrum.shifts["e"]).min() > 0

    result.save(tmp_path / "result.npz")
    stored = disfw.load_result(tmp_path)
    assert stored.analysis.quantities["pt"].formula == "sqrt(pt2)"
    assert stored["pt", "el"].spectrum.unit == "pb/GeV"
    assert_same_spectra(stored["pt", "el"].spectrum, reference["pt", "el"].spectrum)


def test_a_formula_in_place_of_a_name(events, describe):
    def run(gap, pt, **more):
        tables = {"selection": {gap: [-0.03, 0.03]}, "measurements": {"m": {"truth": {pt: PT}}}}
        methods = [{"method": "el", "label": "my-el"}]
        return disfw.run(describe({"events": events}, methods=methods, controls=[gap], **tables, **more))

    declared = run("gap", "pt", quantities=FORMULAS | {"gap": {"formula": "da.y - 'my-el.y'"}})
    # It starts or ends as a method's quantity does, and is none.
    for gap in ("da.y - y", "-y + da.y"):
        result = run(gap, "sqrt(q2 * (1 - y))")
        assert_same_spectra(result["m", "my-el"].events, declared["m", "my-el"].events)
        assert result.quantities[gap] == disfw.Quantity(gap)
    assert 0.3 < declared.cut_flow("mc", "my-el")[-1].events / len(events) < 0.95


def with_beads(events):
    """Three true ones in each event. The detector blurs them, and turns some too far to be matched."""
    true = disfw.Entries.from_counts(np.full(len(events), 3), {})
    place = np.tile([0, 1, 2], len(events))
    keys, one = mix(true.spread(events.key), place), np.ones(len(place))
    momentum = {"px": np.cos(place), "py": np.sin(place), "pz": 0 * one, "energy": one}
    true = true.with_columns(**momentum, u=uniform(keys, 1), hadronic=one > 0)
    turned = np.where(uniform(keys, 3) < 0.2, 1.0, 0.0)
    seen = true.with_columns(u=true["u"] + 0.05 * normal(keys, 2), pz=turned, hadronic=None)
    return events.with_columns(true_particles=true, particles=seen)


def beads(kinematics, side):
    return ak.zip({name: getattr(side.particles, name) for name in ("u", "phi", "eta")})


def beads_with_fields(kinematics, side):
    own = beads(kinematics, side)
    return ak.with_field(ak.with_field(own, own.u * (1 - kinematics.y), "v"), np.cos(own.phi), "cos(phi)")


def test_formulas_of_entries_are_as_their_fields(events, describe, assert_same):
    """A fake has no true entry, so it takes `v` from the measured one and `pt` from its true event."""
    axes = {"v": [0.1, 0.3, 0.6, 1], "pt": [20, 30, 80]}
    cuts = {"cos(phi)": {"min": 0}}
    common = {"measurements": {"m": {"per": "bead", "truth": axes, "entry_cuts": cuts}}, "systematics": SCALE}
    sample = {"events": with_beads(events[:10_000])}
    pt = {"pt": lambda kinematics, side: np.sqrt(kinematics.q2 * (1 - kinematics.y))}
    reference = describe(sample, collections={"bead": beads_with_fields}, observables=pt, **common)
    formulas = FORMULAS | {"v": {"formula": "same * (1 - y)"}, "same": {"formula": "u"}}
    analysis = describe(sample, collections={"bead": beads}, quantities=formulas, **common)
    assert_same(disfw.run(analysis), disfw.run(reference))
    # A formula goes before a field of its name.
    halved = analysis.replace(quantities=formulas | {"v": {"formula": "u * (1 - y) / 2"}})
    assert_same(disfw.run(halved.replace(collections={"bead": beads_with_fields})), disfw.run(halved))


def test_a_weight_systematic_may_be_a_formula(events, describe, assert_same):
    events = events.with_columns(weight=0.5 + uniform(events.key, 1))
    other = events.weight * (1 + events.truth["y"]) * events.measured["lepton_theta"]
    sample = {"events": events.with_columns(**{"a-b": other})}
    by_column, by_formula = (
        disfw.run(describe(sample, systematics={"w": {"kind": "weight", "column": column}}))
        for column in ("a-b", "weight * (1 + true_y) * lepton_theta")
    )
    assert_same(by_formula, by_column)
    assert np.abs(by_formula["x", "da"].spectrum.shifts["w"]).max() > 0


MAP = {"lepton_energy": "E_MeV / 1024", "lepton_theta": "theta[1] * pi / 180", "hfs_sigma": "E-pz"}


@pytest.fixture(scope="module")
def ntuple(events, tmp_path_factory):
    """The events in other units, and the same under our names."""
    events = events[:8000].with_columns(event=np.arange(8000), weight=0.5 + uniform(events.key[:8000], 1))
    columns = {name: column for name, column in events.columns().items() if name != "event"}
    degrees = np.degrees(columns.pop("lepton_theta"))
    columns |= {"E_MeV": 1024 * columns.pop("lepton_energy"), "E-pz": columns.pop("hfs_sigma")}
    columns |= {"theta": ak.from_regular(np.c_[0 * degrees, degrees]), "half": columns.pop("weight") / 2}
    path = tmp_path_factory.mktemp("formulas") / "ntuple.root"
    types = dict.fromkeys(columns, float) | {"theta": "var * float64"}
    with uproot.recreate(path) as file:
        file.mktree("ntuple", types).extend(columns)
    return path, events


def test_a_column_map_gives_our_columns(ntuple, tmp_path):
    path, events = ntuple
    read = disfw.read(path, beams=events.beams, columns=MAP, weight="2 * half")
    for name in (*MAP, "weight"):
        np.testing.assert_allclose(read.columns()[name], events.columns()[name], rtol=1e-14)
    options = [word for name, text in MAP.items() for word in ("--column", f"{name}={text}")]
    options += ["--column", "high=E_MeV>=2e4", "--beams", "27.5x920", "--methods", "da"]
    done = CliRunner().invoke(app, ["reconstruct", str(path), *options, "-o", str(tmp_path / "k.parquet")])
    assert done.exit_code == 0, done.output
    q2 = ak.from_parquet(tmp_path / "k.parquet")["da_q2"].to_numpy()
    np.testing.assert_allclose(q2, disfw.reconstruct(events, "da").q2, rtol=1e-9)


def test_formulas_give_the_same_on_every_executor(ntuple, describe, cluster):
    from distributed import Client

    path, events = ntuple
    sample = {"files": path, "columns": MAP | {"weight": "2 * half"}, "cross_section": 900}
    tables = {"beams": events.beams, "quantities": FORMULAS, "measurements": {"m": {"truth": {"pt": PT}}}}
    analysis = describe(sample, **tables)
    results = [disfw.run(analysis), disfw.run(analysis, executor="futures", workers=2)]
    processor = disfw.DISProcessor(analysis)
    with Client(cluster) as client:
        executor = coffea.DaskExecutor(status=False, client=client)
        runner = coffea.Runner(executor, schema=BaseSchema, chunksize=3000, metadata_cache={})
        results.append(processor.result(runner({"mc": [str(path)]}, processor, treename="ntuple")))
    for result in results[1:]:
        assert_same_spectra(result["m", "da"].spectrum, results[0]["m", "da"].spectrum)


@pytest.mark.parametrize(
    ("quantities", "message"),
    [
        ({"a": {"formula": "x^2"}}, r"quantities\.a: formula 'x\^2': write a power"),
        ({"a": {"formula": "ln(x)"}}, "unknown function 'ln'"),
        ({"a": {"formula": "x", "scales_with": "nothing"}}, "leave out scales_with"),
        ({"a": {"formula": "b"}, "b": {"formula": "da.a"}}, "in a circle: a → b → a"),
        ({"y": {"formula": "x"}}, "a method's own result already"),
        ({"thrust": {"formula": "x"}}, "an observable already"),
        ({"hfs_pt": {"formula": "x"}}, "a column already"),
        ({"mapped": {"formula": "x"}}, "a column already"),
        ({"jb.a": {"formula": "x"}}, "letters, digits"),
        ({"a": {"formula": "2 * z"}}, "z belongs to each hadron, so cut on it under entry_cuts"),
    ],
)
def test_mistakes_are_refused_before_a_file_is_opened(describe, quantities, message):
    sample = {"files": "absent.root", "columns": {"true_mapped": "branch"}}
    measurement = {"per": "hadron", "truth": {"z": [0.1, 0.5]}, "selection": {"a": [0, 1]}}
    with pytest.raises(disfw.InputError, match=message):
        disfw.run(describe(sample, quantities=quantities, measurements={"m": measurement}))


@pytest.mark.parametrize(
    ("formulas", "cut", "message"),
    [
        ({"own": "x"}, "x", r"quantities\.own: this is a column already"),
        ({"a": "2 * onw"}, "a", r"formula '2 \* onw': unknown quantity 'onw'"),
        ({"a": "'a + 1'"}, "a", r"unknown quantity 'a \+ 1'"),
        ({}, "y^2", "write a power"),
        ({}, "lepton energy", "Did you mean 'lepton_energy'"),
    ],
)
def test_mistakes_that_only_the_events_show(events, describe, formulas, cut, message):
    sample = {"events": events[:500].with_columns(own=np.ones(500))}
    quantities = {name: {"formula": text} for name, text in formulas.items()}
    with pytest.raises(disfw.InputError, match=message):
        disfw.run(describe(sample, quantities=quantities, selection={cut: [0, 1]}))
