"""Species that are unfolded together, on data with half the simulation's kaons."""

import csv
import tarfile

import numpy as np
import pytest
import uproot
from scipy.stats import norm
from species_cases import RATES, P, analysis_of, hadron_events, of_species

import dis_framework as disfw
from dis_framework.plugin.registry import create

KAONS = {"per": "hadron", "truth": {"lab_p": P}}
OLD_ROUTES = {
    "collection": {"per": "kaon", "truth": {"lab_p": P}},
    "cut": KAONS | {"entry_cuts": {"pdg": [321]}},
    "cut by name": KAONS | {"entry_cuts": {"species": "K+"}},
    "axis": {"per": "hadron", "truth": {"lab_p": P, "pdg": {"values": [321]}}},
}
COLLECTIONS = {"kaon": {"kind": "hadron", "pdg": [321]}}
EVENTS = 40_000


@pytest.fixture(scope="module")
def simulation():
    return hadron_events(EVENTS, 1)


@pytest.fixture(scope="module")
def data():
    return hadron_events(EVENTS, 2, kaons=0.5)


@pytest.fixture(scope="module")
def result(simulation, data):
    measurements = {
        "events": {"truth": {"x": [0, 1]}},
        "kaons": of_species("K+", per_event="events"),
        "three": of_species("pi+", "pi-", "K+", per_event="events"),
        "old": OLD_ROUTES["collection"] | {"per_event": "events"},
    }
    systematics = {"mistakes": {"kind": "misidentification", "size": 0.2}}
    settings = {"collections": COLLECTIONS, "systematics": systematics, "smooth_shifts": False}
    return disfw.run(analysis_of(simulation, data, measurements, accept=["mixing"], **settings))


def pulls(spectrum, code, factor=1.0):
    """Against the rate at which the hadrons were made, with the statistical errors of both samples."""
    variances = spectrum.covariances["data"].diagonal() + spectrum.covariances["response"].diagonal()
    return (spectrum.values - factor * RATES[code] / 2 / (P[-1] - P[0])) / np.sqrt(variances)


def test_half_the_kaons_come_back_though_choosing_by_pdg_misses_them(result):
    kaons, three = result["kaons", "el"].spectrum, result["three", "el"].spectrum
    assert abs(pulls(kaons, 321, 0.5)).max() < 3
    assert abs(pulls(three.where(species="pi-"), 211)).max() < 3
    assert pulls(result["old", "el"].spectrum, 321, 0.5)[-1] > 10
    np.testing.assert_allclose(three.where(species="K+").values, kaons.values, rtol=0.01)
    assert three.where(species="K+").values.tolist() == three.where(species=321).values.tolist()


def test_the_others_are_unfolded_and_not_reported(result):
    outcome = result["kaons", "el"]
    assert set(outcome.spectrum.at("species")) == {321}
    assert outcome.spectrum.unreported is None
    assert outcome.response.truth.category_values(1).tolist() == [211, 321, 2212]
    protons = result.redo(measurements={"kaons": {"report": {"species": ["p"]}}})["kaons", "el"].spectrum
    assert abs(pulls(protons, 2212)).max() < 3
    assert set(result.redo(report={})["kaons", "el"].spectrum.at("species")) == {321}


def test_a_pion_that_is_called_a_kaon_is_a_migration_and_no_fake(result):
    response = result["kaons", "el"].response
    is_kaon, cells = response.reco.centres[:, 1] == 321, response.migrations.values[1:-1, 1:-1]
    last_pions = response.truth.index(np.array([5.0]), np.array([211]))[0] - 1
    separation = 3 * (4 / np.linspace(4.5, 6)) ** 2
    expected = norm.cdf(-separation / 2) - norm.cdf(-separation * (1 + 1.685**2 / 2))
    share = cells[is_kaon, last_pions].sum() / cells[:, last_pions].sum()
    assert share == pytest.approx(expected.mean(), abs=0.01)
    assert response.fakes is None or response.fakes.values.sum() < 1e-3 * cells.sum()


def test_the_systematic_is_a_simulation_with_fewer_mistakes(simulation, data, result):
    def put_right(size, **options):
        (side,) = create("systematic", "misidentification", {"size": size, **options}).variations({})
        return side.change(simulation)

    faultless = hadron_events(EVENTS, 1, identification=[{}]).measured.hadrons
    mistaken = simulation.measured.hadrons["pdg"] != faultless["pdg"]
    whole, some = put_right(1).measured.hadrons, put_right(0.2)
    assert (
        np.mean(np.isclose(whole["energy"], faultless["energy"], 1e-9) & (whole["pdg"] == faultless["pdg"]))
        > 0.999
    )
    assert np.mean((some.measured.hadrons["pdg"] == faultless["pdg"])[mistaken]) == pytest.approx(
        0.2, abs=0.015
    )
    forward = put_right(1, eta=(0, 9)).measured.hadrons
    assert not (forward["pdg"] != simulation.measured.hadrons["pdg"])[forward["pz"] < 0].any()

    by_hand = disfw.run(analysis_of(some, data, {"k": of_species("K+")}))["k", "el"].events
    kaons = result["kaons", "el"].events
    np.testing.assert_allclose(kaons.shifts["mistakes"], by_hand.values - kaons.values, 0.05, 2)
    assert kaons.shifts["mistakes"][-1] > 0.2 * kaons.values[-1]  # fewer pions are subtracted


@pytest.mark.parametrize("route", OLD_ROUTES)
def test_the_old_routes_are_refused_only_where_species_mix(route):
    def run(identification):
        samples = (hadron_events(3000, seed, identification=identification) for seed in (1, 2))
        return disfw.run(analysis_of(*samples, {"m": OLD_ROUTES[route]}, collections=COLLECTIONS))

    with pytest.raises(disfw.InputError, match=r'does not unfold.*truth.species = \["K\+"\]'):
        run([{"pi_k": 4}])
    assert not run([{}]).findings
    with pytest.raises(disfw.InputError, match="no track of the sample mc is identified"):
        run([])


def test_a_detector_with_no_identification_is_refused_before_any_event():
    sample = {"simulate": {"events": 10**9, "q2_min": 10}, "detector": {"base": "epic", "identification": []}}
    settings = {"beams": "18x275", "methods": ["el"], "measurements": {"m": of_species("K+")}}
    with pytest.raises(disfw.InputError, match="the detector of the sample mc identifies none"):
        disfw.DISProcessor(disfw.Analysis(samples={"mc": sample}, **settings))


def test_data_with_no_identification_say_so():
    simulation, data = hadron_events(1000, 1), hadron_events(1000, 2)
    unnamed = data.with_columns(particles=data.measured.hadrons.with_columns(pdg=None))
    with pytest.raises(disfw.InputError, match=r"sample data: .*have no codes.*particles_pdg"):
        disfw.run(analysis_of(simulation, unnamed, {"m": of_species("K+")}))


def test_tables_exports_and_stored_results_show_the_names(result, tmp_path):
    result.save(tmp_path / "result.npz")
    spectrum = disfw.load_result(tmp_path)["three", "el"].spectrum
    names = [name for name in ("pi-", "pi+", "K+") for _ in P[1:]]
    assert "1 ≤ lab_p < 2, species = K+" in repr(spectrum)
    kaons = spectrum.where(species="K+")
    assert spectrum.hist[{"species": "K+"}].values().tolist() == kaons.values.tolist()

    spectra = {"all": spectrum, "kaons": kaons}
    disfw.export_csv(spectra, tmp_path)
    with (tmp_path / "all.csv").open() as file:
        assert [row["species"] for row in csv.DictReader(file)] == names
    disfw.export_root(spectra, tmp_path / "all.root")
    with uproot.open(tmp_path / "all.root") as file:
        assert file["all/multiplicity"].axis(1).labels() == ["pi-", "pi+", "K+"]
    disfw.export_hepdata(spectra, tmp_path / "all.tar.gz")
    with tarfile.open(tmp_path / "all.tar.gz") as archive:
        assert b"- value: K+\n" in archive.extractfile("all.yaml").read()
    disfw.export_xfitter(spectrum, tmp_path / "all.dat", theory=False)
    for back in (
        disfw.read_hepdata(tmp_path / "all.tar.gz", "all"),
        disfw.read_xfitter(tmp_path / "all.dat"),
    ):
        np.testing.assert_allclose(back.where(species="K+").values, kaons.values, rtol=1e-6)
    assert disfw.read_hepdata(tmp_path / "all.tar.gz", "kaons").phase_space["species"].values == (321,)


@pytest.mark.parametrize(
    ("measurement", "message"),
    [
        (of_species("k+"), "unknown species 'k\\+'.*Available: K\\+, K-, p, pbar, pi\\+, pi-"),
        (of_species("K+", "K+"), "not all different"),
        (of_species("K+", 22), "a species is one of"),
        (of_species("K+", reco={"lab_p": P}), "give it that axis too"),
        ({"truth": {"z": {"bins": 4000, "range": [0, 1]}, "species": ["p"]}}, "3 species that are unfolded"),
    ],
)
def test_bad_species(measurement, message):
    with pytest.raises(disfw.InputError, match=message):
        analysis_of(events := hadron_events(10, 1), events, {"m": measurement})


def test_pairs_of_kaons_come_back_by_axes_and_are_refused_by_pdg(simulation, data):
    def run(per, **axes):
        kaons = {"kind": "pair", "first": {"pdg": [321]}, "second": {"pdg": [-321]}}
        bins = {"m": {"per": per, "truth": {"lab_p": [0, 13], **axes}}}
        return disfw.run(analysis_of(simulation[:10_000], data[:10_000], bins, collections={"kaons": kaons}))

    with pytest.raises(disfw.InputError, match=r"pairs' (first|second) hadrons .* first_pdg"):
        run("kaons")
    codes = {"first_pdg": {"values": [211, 321, 2212]}, "second_pdg": {"values": [-2212, -321, -211]}}
    kaons = run("pair", **codes)["m", "el"].events.where(first_pdg=321).where(second_pdg=-321)
    assert abs(kaons.values - 10_000 * (0.5 * RATES[321] / 2) ** 2) < 3 * kaons.errors
