"""The matrix in x and Q², read back from its Axes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import dis_framework as disfw
from dis_framework.config.bin_settings import binning_from
from dis_framework.output.plots.matrix import matrices_of

AXES = {
    "z": [0.1, 0.3, 0.5, 0.7],
    "x": [0.001, 0.01, 0.1, 1],
    "q2": [1, 10, 100],
    "species": ["pi+", "pi-", "K+"],
    "pt": [0, 0.2, 0.4, 0.6, 0.8, 1],
}


def spectrum_of(binning, values, quantity="asymmetry"):
    covariances = {"data": 1e-6 * np.eye(len(values))}
    return disfw.Spectrum(quantity, "", binning, binning.centres, values, covariances, {}, values, values)


def tick_at(axis, place):
    (tick,) = np.flatnonzero(np.isclose(axis.get_majorticklocs(), place))
    return axis.get_majorticklabels()[tick].get_text()


def test_a_point_lies_under_its_x_beside_its_q2_and_at_its_ticks():
    binning = binning_from({name: AXES[name] for name in ("species", "q2", "z", "x")})
    values = np.full(len(binning), 0.1)
    values[binning.index(*np.array([[-211], [50], [0.4], [0.005]]))[0] - 1] = -0.1
    ax = spectrum_of(binning, values).plot(Figure(figsize=(11, 7)).add_subplot())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["injected", "π⁺", "π⁻", "K⁺"]
    (points,) = [line.get_xydata() for line in ax.lines if line.get_label() == "π⁻"]
    x, y = points[np.argmin(points[:, 1] % 1)]
    assert (tick_at(ax.xaxis, x), tick_at(ax.yaxis, y)) == ("0.4", "−0.1")
    assert (np.floor(x), np.floor(y)) == (0, -1)  # low x to the left, and high Q² at the top
    headings = {text.get_text(): np.floor(text.get_position()).tolist() for text in ax.texts}
    assert (headings["0.001 ≤ x < 0.01"], headings["10 ≤ Q² < 100 GeV²"]) == ([0, 0], [3, -1])
    (zero,) = [line.get_ydata() for line in ax.lines if line.get_color() == "0.75"]
    assert {tick_at(ax.yaxis, height) for height in zero[::3]} == {"0"}
    (model,) = [
        line for line in ax.lines if line.get_linewidth() == 0.8 and np.isclose(line.get_ydata(), y).any()
    ]
    assert model.get_xdata()[np.isclose(model.get_ydata(), y)][:2].mean() == pytest.approx(x)


def test_a_fourth_axis_takes_the_colours_and_each_species_gets_a_matrix():
    binning = binning_from(AXES)
    spectrum = spectrum_of(binning, np.exp(-9 * binning.centres[:, 0]), "multiplicity")
    insets = spectrum.plot(Figure(figsize=(16, 13)).add_subplot()).child_axes
    assert [ax.get_title("left") for ax in insets] == ["π⁺", "π⁻", "K⁺"]
    assert {ax.get_xlabel() for ax in insets} == {"z"}
    assert insets[0].get_legend().get_texts()[1].get_text() == "0 ≤ pt < 0.2"
    assert {label.get_text() for label in insets[0].get_yticklabels()} == {"0.003", "0.03", "0.3"}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(list(AXES)), min_size=1, unique=True), st.integers(0, 99))
def test_every_row_is_drawn_once_and_at_a_place_of_its_own(names, seed):
    whole = binning_from({name: AXES[name] for name in names})
    binning = whole.select(
        (np.random.default_rng(seed).random(len(whole)) < 0.6) | (np.arange(len(whole)) == 0)
    )
    matrices = matrices_of(spectrum_of(binning, np.arange(len(binning), dtype=float)))
    series = [each for matrix in matrices for each in matrix.series]
    assert sorted(np.concatenate([each.values for each in series])) == list(range(len(binning)))
    panels = matrices[0].grid.binning
    for each in series:
        assert len(set(each.bins)) == len(each.bins)
        own = binning.projected(panels.names).lower[each.values.astype(int)]
        np.testing.assert_array_equal(panels.lower[each.bins], own)
    matrices[-1].plot(Figure().add_subplot())


def test_the_species_share_one_scale_and_a_ratio_keeps_the_matrix():
    binning = binning_from(AXES)
    truth = np.where(binning.centres[:, binning.names.index("species")] == 211, 0.3, -0.01)
    spectrum = replace(spectrum_of(binning, truth), values=1.1 * truth)
    for matrix in matrices_of(spectrum):
        assert (matrix.scale.limits[:, 0] < -0.011).all()
        assert (matrix.scale.limits[:, 1] > 0.33).all()
    ratios = matrices_of(spectrum, ratio=True)
    assert [matrix.title for matrix in ratios] == ["π⁺", "π⁻", "K⁺"]
    assert np.concatenate([each.values for matrix in ratios for each in matrix.series]) == pytest.approx(1.1)
