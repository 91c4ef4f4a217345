"""Errors that keep their size and their correlations through both formats."""

from dataclasses import replace

import numpy as np
import pytest

import dis_framework as disfw

pytestmark = pytest.mark.parametrize("form", ["hepdata", "xfitter"])


def table(**attributes):
    return disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [4, 2], 0.3, **attributes)


@pytest.fixture
def through(form, tmp_path):
    def through(spectrum):
        if form == "hepdata":
            disfw.export_hepdata({"table": spectrum}, tmp_path / "table.tar.gz")
            return disfw.read_hepdata(tmp_path / "table.tar.gz")
        disfw.export_xfitter(spectrum, tmp_path / "table.dat", theory=False)
        return disfw.read_xfitter(tmp_path / "table.dat")

    return through


@pytest.mark.parametrize(
    ("up", "down", "shift"),
    [
        ([0.4, 0.4], [0, 0], [0.4, 0.4]),
        ([0, 0], [-0.4, 0.4], [0.4, -0.4]),
        ([0.1, 0.1], [0.4, 0.4], [-0.4, -0.4]),
        ([0.6, 0.6], [-0.2, -0.2], [0.4, 0.4]),
        ([0.9, 0.9], [0.1, 0.1], [0.4, 0.4]),  # some rows of a source that has two sides in the others
    ],
)
def test_a_systematic_keeps_its_size_whatever_its_sides(through, up, down, shift):
    ours = table(shifts={"scale": shift}, sides={"scale": (np.array(up), np.array(down))})
    np.testing.assert_allclose(through(ours).errors, 0.5)
    np.testing.assert_allclose(through(ours).shifts["scale"], shift)


def with_luminosity(beams):
    luminosities = {"lumi": disfw.Beams.parse(beams)}
    return table(beams=beams, shifts={"lumi": [0.4, 0.2]}, luminosities=luminosities)


def test_luminosities_are_correlated_only_for_the_same_beams(through):
    high, low = with_luminosity("27.5x920,e+"), with_luminosity("18x275,-25mrad")
    statistical = 2 * (0.3 / high.values) ** 2
    np.testing.assert_allclose((through(high) / through(low)).errors ** 2, statistical + 2 * 0.1**2)
    np.testing.assert_allclose((through(high) / high).errors ** 2, statistical)
    total = through(high + low)  # which has both
    np.testing.assert_allclose((total - through(high)).shift_matrix.sum(axis=0), [0.4, 0.2])
    np.testing.assert_allclose((total - high - low).shift_matrix, 0, atol=1e-9)


def test_accepted_findings_stay_with_a_table(through):
    ours = replace(table(), accepted=frozenset({"copies", "luminosity"}))
    assert through(through(ours)).accepted == ours.accepted
    assert not through(table()).accepted
