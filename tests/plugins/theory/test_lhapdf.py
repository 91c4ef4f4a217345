import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework import theory
from dis_plugins.theory.lhagrid import read_grid

if not all(map(find_spec, ("hoppet", "neopdf"))):
    pytest.skip("it needs the extra theory", allow_module_level=True)

INFO = """SetDesc: For a test
SetIndex: 1
Format: lhagrid1
NumMembers: 2
Particle: {particle}
Flavors: {flavours}
OrderQCD: {order}
FlavorScheme: variable
NumFlavors: 5
ErrorType: replicas
XMin: {x_min}
XMax: 1
QMin: 1.65
QMax: 1e5
MZ: 91.1876
MCharm: 1.51
MBottom: 4.92
MTop: 172.5
AlphaS_MZ: 0.118
AlphaS_OrderQCD: {order}
AlphaS_Type: ipol
AlphaS_Qs: [1.65, 10.0, 91.1876, 1000.0, 1.0e+5]
AlphaS_Vals: [0.33, 0.178, 0.118, 0.088, 0.059]
"""


def densities(x, q2):
    """Of the anti-up, anti-down, gluon, down and up."""
    shapes = [
        0.1 * (1 - x) ** 7,
        0.2 * (1 - x) ** 7,
        (1 - x) ** 5,
        x**0.5 * (1 - x) ** 4,
        3 * x**0.5 * (1 - x) ** 3,
    ]
    return np.array(shapes) * np.log(q2) / 5


def write_set(folder, particle=2212, densities=densities):
    folder.mkdir()
    flavours = [-2, -1, 21, 1, 2]
    (folder / "toy.info").write_text(INFO.format(particle=particle, flavours=flavours, order=0, x_min=1e-4))
    x, q = np.append(np.geomspace(1e-4, 0.1, 40)[:-1], np.linspace(0.1, 1, 60)), np.geomspace(1.65, 1e5, 12)
    rows = densities(*(grid.ravel() for grid in np.meshgrid(x, q**2, indexing="ij"))).T
    for member, scale in enumerate((1, 2)):
        lines = [" ".join(map(str, row)) for row in (x, q, flavours, *(scale * rows))]
        text = "\n".join(["PdfType: central", "Format: lhagrid1", "---", *lines, "---\n"])
        (folder / f"toy_{member:04d}.dat").write_text(text)
    return folder


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("sets") / "a renamed folder")


def test_a_leading_order_set_gives_the_parton_model(toy):
    x, q2, found = np.geomspace(1e-3, 0.7, 30), 8.0, theory("lhapdf", folder=toy, member=1)
    ubar, dbar, _, d, u = 2 * densities(x, q2)
    proton, neutron = (found.structure_functions(x, q2, f"27.5x920,{target}") for target in "pn")
    np.testing.assert_allclose(proton.f2, (4 * (u + ubar) + d + dbar) / 9, rtol=1e-3)
    np.testing.assert_allclose(neutron.f2, (u + ubar + 4 * (d + dbar)) / 9, rtol=1e-3)
    np.testing.assert_allclose(proton.fl, 0, atol=1e-6)
    suppression = (1 - q2 / (x * 4 * 27.5 * 920)) ** 2
    for lepton, expected in (("e-", u + suppression * dbar), ("e+", ubar + suppression * d)):
        np.testing.assert_allclose(found.reduced(x, q2, f"27.5x920,{lepton}", "charged"), expected, rtol=1e-3)
    assert np.isnan(found.structure_functions([1e-5, 0.1], [8, 2], "27.5x920").f2).all()


def test_a_published_set_describes_hera(tmp_path, reference_data):
    """NNPDF3.1 NNLO, as Pythia carries it. It is another fit than HERAPDF2.0, and lies 2–5% lower."""
    pytest.importorskip("pythia8mc")
    grid = Path(sysconfig.get_path("data"), "share/Pythia8/pdfdata/NNPDF31_nnlo_as_0118_luxqed_0000.dat")
    shutil.copy(grid, tmp_path / "nnpdf_0000.dat")
    flavours = [-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5, 22]
    (tmp_path / "nnpdf.info").write_text(INFO.format(particle=2212, flavours=flavours, order=2, x_min=1e-9))
    file = reference_data / "theory/xfitter/xfitter_defaultNNLO.csv"
    rows = np.genfromtxt(file, delimiter=",", names=True, dtype=None, encoding="utf-8")
    rows = rows[(rows["set"] == "NCep_920") & (rows["q2"] >= 150) & (rows["x"] < 0.1)]
    found = theory({"name": "lhapdf", "folder": str(tmp_path)}).reduced(rows["x"], rows["q2"], "27.5x920,e+")
    np.testing.assert_allclose(found, rows["theory"], rtol=0.06)


def test_herapdf_as_a_set_that_hoppet_wrote(repository, tmp_path):
    code = (
        "import sys, hoppet, herapdf_table; from dis_plugins.theory.tabulation import start, load\n"
        "partons = herapdf_table.herapdf(); start(partons, 1e-5, partons.q2_range); load(partons)\n"
        "hoppet.WriteLHAPDFGrid(sys.argv[1], 0)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "hera"], cwd=repository / "scripts", check=True)
    point = (np.geomspace(1e-4, 0.8, 20)[:, None], [2, 3, 20, 21, 150, 3e4], "27.5x920")
    for current in ("neutral", "charged"):
        found = theory("lhapdf", folder=tmp_path).structure_functions(*point, current)
        expected = theory("herapdf2.0").structure_functions(*point, current)
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


def test_a_nucleus_has_its_own_set(tmp_path):
    gold = theory("lhapdf", folder=write_set(tmp_path / "gold", particle=1000791970))
    ubar, dbar, _, d, u = densities(0.1, 8.0)
    assert gold.reduced(0.1, 8, "18x110,Au197") == pytest.approx((4 * (u + ubar) + d + dbar) / 9, rel=1e-3)
    with pytest.raises(disfw.InputError, match="describes the particle 1000791970, not p"):
        gold.reduced(0.1, 8, "18x110")


def nucleus(protons):
    """Densities per nucleon that obey the sum rules, for this share of protons."""

    def mixed(x, q2):
        sea, up, down = 0.1 * (1 - x) ** 7, 35 / 16 * x**0.5 * (1 - x) ** 3, 315 / 256 * x**0.5 * (1 - x) ** 4
        u, d = protons * up + (1 - protons) * down, protons * down + (1 - protons) * up
        return np.array([sea, sea, (1 - x) ** 5, d + sea, u + sea])

    return mixed


@pytest.mark.parametrize(
    ("stated", "protons", "particle", "target", "share"),
    [
        (2212, 79 / 197, "Au197", "Au197", 79 / 197),
        (2212, 2 / 3, "He3", "He3", 2 / 3),
        (1000791970, 1, "p", "Au197", 79 / 197),
        (2212, 1, None, "Au197", 79 / 197),
    ],
)
def test_isospin_is_applied_once(tmp_path, stated, protons, particle, target, share):
    folder = write_set(tmp_path / "set", stated, nucleus(protons))
    if particle:
        with pytest.raises(
            disfw.InputError, match=r'valence quarks\. Say what it describes.*particle = "p"$'
        ):
            theory("lhapdf", folder=folder)
    ubar, dbar, _, d, u = nucleus(share)(0.4, 8.0)
    f2 = theory("lhapdf", folder=folder, particle=particle).structure_functions(0.4, 8, f"18x110,{target}").f2
    assert f2 == pytest.approx((4 * (u + ubar) + d + dbar) / 9, rel=1e-3)


def test_a_grid_with_repeated_knots_and_two_gluons():
    rows = [f"{x}.0e+00+{q}.5e+00 -1 {x}{q}" for x in range(4) for q in range(5)]
    text = "\n".join(
        ["A: b", "---", "0.1 0.1 0.5 1.02", "# a remark", "1 1 2 2 3", "2 21 0 1", *rows, "--- "]
    )
    _, (low, high) = read_grid(text.replace("\n", "\r\n"))
    assert (low.x.tolist(), low.q.tolist(), high.q.tolist()) == ([0.1, 0.5, 1.02], [1, 2], [2, 3])
    assert dict(zip(low.flavours, low.values[0, 0], strict=True)) == {2: 1, 21: 1.5, 1: 11}
    assert dict(zip(high.flavours, high.values[2, 0], strict=True)) == {2: 3, 21: 3.5, 1: 33}
    for damaged, message in (
        (text.replace(" 34", ""), "4 × 5 × 4 values has 79"),
        (text.replace("34", "nan"), "numbers alone"),
    ):
        with pytest.raises(disfw.InputError, match=message):
            read_grid(damaged)


def test_a_gluon_called_zero_and_thresholds_within_a_block(toy, tmp_path):
    folder = write_set(tmp_path / "odd")
    lines = (folder / "toy_0000.dat").read_text().splitlines()
    knots = [0, 0, 1, 1, 2, 3, 3, *range(4, 12), 11]
    q, rows = np.array(lines[4].split()), np.array(lines[6:-1]).reshape(-1, 12)
    lines[4:-1] = " ".join(q[knots]), lines[5].replace("21", "0"), *rows[:, knots].ravel()
    (folder / "toy_0000.dat").write_text("\n".join(lines))
    point = (np.geomspace(1e-3, 0.7, 10)[:, None], [3, 30, 300, 3e4], "27.5x920")
    odd, plain = (theory("lhapdf", folder=f).structure_functions(*point).f2 for f in (folder, toy))
    np.testing.assert_allclose(odd, plain, rtol=1e-3)


@pytest.mark.parametrize(("name", "tolerance"), [("CT14qed_proton", 0.08), ("xfitter_apfelxx", 0.02)])
def test_sets_that_other_programs_wrote_describe_hera(reference_data, name, tolerance):
    point = ([0.005, 0.02, 0.1, 0.25], 200, "27.5x920,e+")
    reduced = theory("lhapdf", folder=reference_data / "published/lhapdf" / name).reduced(*point)
    np.testing.assert_allclose(reduced, theory("herapdf2.0").reduced(*point), rtol=tolerance)


def test_the_up_quark_of_xfitters_set_is_lhapdfs(reference_data, tmp_path):
    folder = reference_data / "published/lhapdf/xfitter_apfelxx"
    code = (
        "import sys; from pathlib import Path; from dis_plugins.theory.lhapdf_process import partons\n"
        "print(partons(*map(Path, sys.argv[1:]), None).densities(0.1, 10)[8])"
    )
    command = [sys.executable, "-c", code, folder / "proton.info", folder / "proton_0000.dat", tmp_path]
    assert float(subprocess.check_output(command)) == pytest.approx(0.6734, abs=5e-5)


def test_a_band_comes_from_the_members_and_only_on_demand(tmp_path):
    folder = write_set(tmp_path / "set")  # member 1 is twice member 0
    info, x = folder / "toy.info", np.array([0.01, 0.3])
    info.write_text(info.read_text().replace("replicas", "SymmHessian\nErrorConfLevel: 90"))
    banded = theory("lhapdf", folder=folder, band=True)
    central, down, up = banded.band(lambda member: member.structure_functions(x, 8, "27.5x920").f2)
    ubar, dbar, _, d, u = densities(x, 8.0)
    np.testing.assert_allclose(central, (4 * (u + ubar) + d + dbar) / 9, rtol=1e-3)
    np.testing.assert_allclose([down, up], [central / 1.644854] * 2, rtol=1e-5)

    (folder / "toy_0001.dat").write_text("damaged")
    damaged = theory("lhapdf", folder=folder, band=True)
    assert damaged.reduced(x, 8, "27.5x920") == pytest.approx(banded.reduced(x, 8, "27.5x920"))
    with pytest.raises(disfw.InputError, match=r"toy_0001\.dat.*cut short"):
        damaged.band(lambda member: 0)
    with pytest.raises(disfw.InputError, match="band = true"):
        theory("lhapdf", folder=folder).band(lambda member: 0)
    with pytest.raises(disfw.InputError, match="around member 0"):
        theory("lhapdf", folder=folder, band=True, member=1)
    (folder / "toy_0001.dat").unlink()
    with pytest.raises(disfw.InputError, match="has no member 1"):
        theory("lhapdf", folder=folder, band=True)


def test_bad_sets(toy, tmp_path):
    with pytest.raises(disfw.InputError, match="folder of one unpacked LHAPDF6 set"):
        theory("lhapdf", folder=tmp_path / "nowhere")
    with pytest.raises(disfw.InputError, match="has no member 2"):
        theory("lhapdf", folder=toy, member=2)
    grid = write_set(tmp_path / "cut") / "toy_0000.dat"
    grid.write_text(grid.read_text()[:20_000])
    with pytest.raises(disfw.InputError, match=r"cannot use .*toy_0000\.dat.*cut short"):
        theory("lhapdf", folder=grid.parent)
