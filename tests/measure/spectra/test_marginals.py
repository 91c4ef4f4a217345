"""`where` and `integrate`, against NumPy's slices and sums of the same grid."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spectrum_cases import measured

import dis_framework as disfw

Y, ENERGY = [0.1, 0.2, 0.5, 1], [0, 2, 5]
GRID = disfw.Binning.grid(y=Y, lepton_energy=ENERGY).with_category("pdg", [-211, 211])
NAMES, WIDTHS = (
    ["pdg", "lepton_energy", "y"],
    {"pdg": np.ones(2), "lepton_energy": np.diff(ENERGY), "y": np.diff(Y)},
)
EACH_ROW = np.eye(12).reshape(2, 2, 3, 12)  # the first axis of a binning runs fastest


def assert_is_map(matrix, spectrum, result):
    matrix = matrix.reshape(-1, len(spectrum.values))
    np.testing.assert_allclose(result.values, matrix @ spectrum.values)
    np.testing.assert_allclose(result.covariance, matrix @ spectrum.covariance @ matrix.T)
    np.testing.assert_allclose(result.errors**2, result.covariance.diagonal())
    np.testing.assert_allclose(result.sides["scale"], spectrum.sides["scale"] @ matrix.T)
    np.testing.assert_allclose(result.truth, matrix @ spectrum.truth)


@given(st.integers(0, 1000), st.permutations(NAMES), st.integers(1, 3), st.booleans())
def test_integrals_in_any_order(seed, order, count, is_density):
    spectrum = measured(seed, GRID, *(("differential", "pb/GeV") if is_density else ("events", "")))
    matrix, axes = EACH_ROW, order[:count]
    for axis in axes:
        weights = WIDTHS[axis] ** is_density
        matrix = np.expand_dims(np.tensordot(weights, matrix, (0, NAMES.index(axis))), NAMES.index(axis))
    result = spectrum.integrate(*axes)
    assert_is_map(matrix, spectrum, result)
    assert result.binning.names == tuple(name for name in GRID.names if name not in axes)
    assert result.unit == ("" if not is_density else "pb" if "lepton_energy" in axes else "pb/GeV")
    assert repr(result)


@pytest.mark.parametrize(
    ("values", "index", "limits"),
    [
        ({"pdg": 211}, np.s_[1], {"pdg": (211, 211)}),
        ({"y": 0.2}, np.s_[:, :, 1], {"y": (0.2, 0.5)}),
        ({"lepton_energy": 1, "pdg": -211}, np.s_[0, 0], {"lepton_energy": (0, 2), "pdg": (-211, -211)}),
    ],
)
def test_slices(values, index, limits):
    spectrum = measured(1, GRID, unit="pb/GeV")
    result = spectrum.where(**values)
    assert_is_map(EACH_ROW[index], spectrum, result)
    assert (result.phase_space, result.unit) == (limits, "pb/GeV")


def test_two_slices_know_their_covariance():
    spectrum = measured(2, GRID)
    assert_is_map(EACH_ROW[1] - EACH_ROW[0], spectrum, spectrum.where(pdg=211) - spectrum.where(pdg=-211))


def test_the_mean_of_a_sum_is_weighted_by_the_contents():
    spectrum = replace(measured(3, GRID), means={"y": GRID.centres[:, 0]})
    contents = (spectrum.values * GRID.sizes).reshape(4, 3)
    expected = contents @ GRID.centres[:3, 0] / contents.sum(axis=1)
    np.testing.assert_allclose(spectrum.integrate("y").means["y"], expected)


def test_a_sum_that_lacks_a_bin_is_left_out():
    whole = measured(4, GRID)
    spectrum = replace(whole.select(np.arange(12) != 4), unreported=GRID.select([4]))
    result = spectrum.integrate("y")
    np.testing.assert_allclose(result.values, whole.integrate("y").values[[0, 2, 3]])
    assert "not reported" in result.notes[0]
    np.testing.assert_allclose(
        result.integrate("lepton_energy").values, whole.integrate("y", "lepton_energy").values[1]
    )
    assert len(spectrum.where(pdg=211).integrate("y").values) == 2
    with pytest.raises(disfw.InputError, match="needs a bin that is not reported"):
        result.integrate("lepton_energy", "pdg")


def test_ragged_bins_add_up_along_their_inner_axis_alone():
    spectrum = measured(5, disfw.Binning.ragged("y", [[0, 0.5, 1], [0, 1]], "lepton_energy", ENERGY))
    assert_is_map(np.array([[0.5, 0.5, 0], [0, 0, 1]]), spectrum, spectrum.integrate("y"))
    with pytest.raises(disfw.InputError, match="the bins change with lepton_energy"):
        spectrum.integrate("lepton_energy")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: s.where(pdg=321), "no row has pdg = 321"),
        (lambda s: s.where(y=1), "no row has y = 1"),
        (lambda s: s.integrate("x"), "unknown axis 'x'"),
        (lambda s: (s / s).integrate("y"), "does not add up along y"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(disfw.InputError, match=message):
        mistake(measured(6, GRID))
