"""Every kind of systematic, through every kind of result and every export.

A systematic's change must be that of a whole run whose simulation was changed by hand.
"""

import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot
from bead_cases import Q2, U, X, analysis, with_beads

import dis_framework as disfw
from dis_framework.plugin.registry import create
from dis_plugins.systematics import KINDS


def dimmer(events):
    return events.with_columns(lepton_energy=0.98 * events.measured["lepton_energy"])


OPTIONS = {
    "lepton_energy": {"size": 0.01},
    "hadron_energy": {"size": 0.03},
    "lepton_theta": {"size": 0.003},
    "lepton_resolution": {"size": 0.05},
    "hadron_resolution": {"size": 0.1},
    "tracking_efficiency": {"size": 0.1},
    "weight": {"column": "weight * (1 + 2 * true_y)"},
    "generator": {"samples": ["other"]},
    "background": {"samples": ["noise"], "size": 0.5},
    "luminosity": {"size": 0.02},
    "uncorrelated": {"size": 0.03},
    "custom": {"function": dimmer},
}
NAMES = {"background": "noise"}  # which names an error of the unfolding
SYSTEMATICS = {NAMES.get(kind, kind): {"kind": kind, **options} for kind, options in OPTIONS.items()} | {
    "unequal": {"kind": "lepton_energy", "up": 0.01, "down": 0.02},
    "only_down": {"kind": "lepton_energy", "up": 0, "down": 0.02},
    "apart": {"kind": "lepton_energy", "size": 0.01, "correlated": False},
    "unequal_luminosity": {"kind": "luminosity", "up": 0.02, "down": 0.01},
    "luminosity_apart": {"kind": "luminosity", "size": 0.02, "correlated": False},
    "unequal_bins": {"kind": "uncorrelated", "up": 0.02, "down": 0.04},
    "bins_only_up": {"kind": "uncorrelated", "up": 0.03, "down": 0},
}
SIZES = {"uncorrelated": 0.03, "unequal_bins": 0.03, "bins_only_up": 0.03}  # of each bin, whatever it holds
TWINS = {"apart": "lepton_energy", "luminosity_apart": "luminosity"}  # the same, but correlated
SETTINGS = {
    "methods": ["isigma"],
    "selection": {"q2": {"min": 220}},
    "phase_space": {"y": [0.02, 0.8], "q2": {"min": 250}},
    "measurements": {
        "events": {"truth": {"x": X, "q2": Q2}},
        "beads": {"per": "bead", "per_event": "events", "truth": {"u": U, "x": X, "q2": Q2[::2]}},
        "y": {"weight": "y", "truth": {"x": X, "q2": Q2}},
    },
    "unbinned": {"all": {"truth": ["y", "q2"], "spectra": {"y": {"y": [0.02, 0.1, 0.3, 0.8]}}}},
    "unfolding": {"method": "tikhonov", "tau": 0},
    "smooth_shifts": False,  # a run by hand has all the noise
    "further_quantities": [],  # a run by hand would fit that reweighting anew, and a systematic does not
    "accept": ["balances", "inputs", "methods"],  # its changed simulation is not meant to be like the data
}
SPECTRA = ["events", "beads", "multiplicity", "unbinned", "mean as a ratio"]


def sample(count, seed, **options):
    return with_beads(count, seed, blur=0.03, loss=0.1, detector="zeus-gaussian", **options)


def rescaled(events, factor):
    return replace(events, origin=replace(events.origin, cross_section=factor * events.origin.cross_section))


@pytest.fixture(scope="module")
def samples():
    noise = rescaled(sample(1500, 4), 0.05)
    return {"mc": sample(12_000, 1), "data": sample(5000, 2), "other": sample(8000, 3), "noise": noise}


def run(samples, **changes):
    more = {"noise": {"role": "background", "events": samples["noise"]}}
    more |= {"other": {"role": "alternative", "events": samples["other"]}} if "systematics" in changes else {}
    return disfw.run(analysis(samples["mc"], samples["data"], more, **SETTINGS | changes))


def quantities(result):
    events, beads, y = (result[name, "isigma"] for name in SETTINGS["measurements"])
    every = {
        "events": events.reduced,
        "beads": beads.differential,
        "multiplicity": beads.multiplicity,
        "mean as a ratio": y.events / events.events,
    }
    if not result.analysis.unbinned:
        return every
    return every | {"unbinned": result["all"].spectra["y"], "mean": result["all"].mean(["y", "q2"])}


@pytest.fixture(scope="module")
def result(samples):
    return run(samples, systematics=SYSTEMATICS)


@pytest.fixture(scope="module")
def exported(result, tmp_path_factory):
    """The folder with each export of each spectrum."""
    folder, every = tmp_path_factory.mktemp("exports"), quantities(result)
    spectra = {name.split()[0]: every[name] for name in SPECTRA}
    disfw.export_csv(spectra, folder)
    disfw.export_root(spectra, folder / "all.root")
    disfw.export_hepdata(spectra, folder / "all.tar.gz")
    disfw.export_events(result["all"], folder / "all.parquet", replicas=400)
    for name, spectrum in spectra.items():
        disfw.export_xfitter(spectrum, folder / f"{name}.dat", theory=name == "events")
    return folder


@pytest.fixture(scope="module")
def read_back(exported):
    """By spectrum: the tables and covariances of CSV and ROOT, and the spectra of HEPData and xFitter."""
    every = {}
    with uproot.open(exported / "all.root") as file:
        for name in SPECTRA:
            stem = name.split()[0]
            csv = np.genfromtxt(exported / f"{stem}.csv", delimiter=",", names=True)
            tables = [
                (csv, np.loadtxt(exported / f"{stem}.covariance.csv", delimiter=",")),
                (file[f"{stem}/table"].arrays(library="np"), file[f"{stem}/covariance"].values()),
            ]
            spectra = (
                disfw.read_hepdata(exported / "all.tar.gz", stem),
                disfw.read_xfitter(exported / f"{stem}.dat"),
            )
            every[name] = tables, spectra
    return every


def changed_by_hand(samples, name):
    """The samples under a systematic's last side, and its factor on the luminosity."""
    options = {key: value for key, value in SYSTEMATICS[name].items() if key != "kind"}
    side = create("systematic", SYSTEMATICS[name]["kind"], options).variations({})[-1]
    changed = samples | ({"mc": samples["other"]} if side.response else {})
    if side.change:
        changed |= {n: side.change(samples[n]) for n in ("mc", "noise")[: len(side.roles)]}
    factor = side.scales.get("noise", 1) * side.luminosity
    return changed | {"noise": rescaled(changed["noise"], factor)}, side.luminosity


def own_error(quantity, name):
    if name in quantity.shifts:
        return abs(quantity.shifts[name])
    covariance = quantity.covariances[name]
    assert not (covariance - np.diag(covariance.diagonal())).any()
    return np.sqrt(covariance.diagonal())


def test_no_kind_is_left_out():
    # Beads have no species and no spin: see test_species.py and test_spin_states.py.
    assert KINDS.keys() ^ OPTIONS.keys() == {"misidentification", "polarisation", "relative_luminosity"}


@pytest.mark.parametrize("name", SYSTEMATICS)
def test_a_systematic_reaches_every_result_and_export(samples, result, exported, read_back, name):
    ours = quantities(result)
    for kind, quantity in ours.items():
        assert (name in quantity.covariances) == (name in SIZES | TWINS) != (name in quantity.shifts), kind

    if name in SIZES:
        for kind, quantity in ours.items():
            size = SIZES[name] * np.sqrt(2 if kind == "mean as a ratio" else 1)  # of two independent bins
            np.testing.assert_allclose(own_error(quantity, name), size * quantity.values, 1e-5, err_msg=kind)
    elif name in TWINS:
        for kind in ours.keys() - {"mean as a ratio"}:
            twin, slack = abs(ours[kind].shifts[TWINS[name]]), 1e-7 * ours[kind].values.max()
            np.testing.assert_allclose(own_error(ours[kind], name), twin, 1e-5, slack, err_msg=kind)
    else:
        changed, luminosity = changed_by_hand(samples, name)
        for kind, other in quantities(run(changed)).items():
            quantity, is_ratio = ours[kind], kind in ("multiplicity", "mean", "mean as a ratio")
            change = other.values / (1 if is_ratio else luminosity) - quantity.values
            sides = quantity.sides.get(name, [quantity.shifts[name]])
            # Ratios are carried to first order, and so is the unbinned fit, whose regularisation stays.
            statistical = np.sqrt(quantity.covariances["data"].diagonal())
            tolerance = 0.6 * statistical if kind in ("unbinned", "mean") else 0.08 * abs(change).max()
            assert (abs(sides[-1] - change) <= tolerance).all(), kind
            assert (abs(sides[-1]) > 1e-7 * quantity.values).any(), kind
            if len(sides) == 2:
                shift = -sides[1] if name == "only_down" else (sides[0] - sides[1]) / 2
                np.testing.assert_allclose(quantity.shifts[name], shift, err_msg=kind)

    for kind, (tables, spectra) in read_back.items():
        spectrum = ours[kind]
        column, slack = (
            f"{'shift' if name in spectrum.shifts else 'error'}_{name}",
            1e-7 * spectrum.errors.min(),
        )
        for table, _ in tables:
            np.testing.assert_allclose(abs(table[column]), own_error(spectrum, name), err_msg=kind)
        for back in spectra:
            assert (name in back.shifts) == (name in spectrum.shifts), kind
            if name in back.shifts:  # the others are read into one matrix
                np.testing.assert_allclose(
                    back.shifts[name], spectrum.shifts[name], 1e-6, slack, err_msg=kind
                )


@pytest.mark.parametrize("kind", SPECTRA)
def test_each_export_has_the_whole_covariance(result, read_back, kind):
    spectrum, (tables, spectra) = quantities(result)[kind], read_back[kind]
    scale = np.outer(spectrum.errors, spectrum.errors)
    for covariance in [*(matrix for _, matrix in tables), *(back.covariance for back in spectra)]:
        np.testing.assert_allclose(covariance / scale, spectrum.covariance / scale, atol=1e-6)


def test_the_exported_events_give_the_spectrums_errors_by_their_own_rule(result, exported):
    table, spectrum = pq.read_table(exported / "all.parquet"), result["all"].spectra["y"]
    about, edges = json.loads(table.schema.metadata[b"dis_framework"]), spectrum.binning.edges[0]

    def cross_section(column):
        weights = table[column].to_numpy().astype(float)
        return np.histogram(table["y"], edges, weights=weights)[0] / np.diff(edges) / about["luminosity"]

    nominal = cross_section("weight")
    np.testing.assert_allclose(nominal, spectrum.values)
    assert about["uncorrelated"].keys() == (SIZES | TWINS).keys()
    assert about["shifts"].keys() == spectrum.shifts.keys()
    for name, columns in (about["shifts"] | about["uncorrelated"]).items():
        changes = np.array([cross_section(column) - nominal for column in columns])
        changes[abs(changes) < 1e-6 * nominal] = 0  # the columns have single precision
        is_two_sided = len(changes) == 2 and (changes[0] * changes[1] < 0).any()
        shift = (changes[0] - changes[1]) / 2 if is_two_sided else max(changes, key=np.linalg.norm)
        np.testing.assert_allclose(
            abs(shift), own_error(spectrum, name), 1e-3, 1e-6 * nominal.max(), err_msg=name
        )
    assert about["replicas"].keys() == spectrum.covariances.keys() - SYSTEMATICS.keys()
    for source, columns in about["replicas"].items():
        scatter = np.std([cross_section(column) for column in columns], axis=0)
        np.testing.assert_allclose(scatter**2, spectrum.covariances[source].diagonal(), rtol=0.25)
