import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from spectrum_cases import measured

import dis_framework as disfw
from dis_framework.output.plots.spectra import plot_breakdown

FACTS = {"quantity": "reduced", "beams": "27.5x920", "current": "neutral"}


def drawn(ax, marker):
    """The points of all lines with this marker, once the figure has been rendered."""
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return np.vstack([line.get_xydata() for line in ax.lines if line.get_marker() == marker])


def test_a_spectrum_draws_its_values_and_keeps_names_as_text():
    spectrum = measured(1, disfw.Binning.grid(**{"$a^$": [0, 1, 2], "q2": [1, 10, 100]}), unit="$b^$")
    ax = spectrum.plot()
    np.testing.assert_array_equal(drawn(ax, "o"), np.c_[spectrum.points[:, 0], spectrum.values])
    assert [text.get_text() for text in ax.get_legend().texts] == ["truth", "1 ≤ Q² < 10", "10 ≤ Q² < 100"]
    pyplot.close(ax.figure)


def test_the_classic_figure_raises_each_x_with_its_theory():
    theory, x, q2 = disfw.theory("allm97"), np.repeat([0.01, 0.1, 0.3], [3, 3, 1]), [10, 30, 90] * 2 + [50]
    values = theory.reduced(x, q2, FACTS["beams"])
    data = disfw.Spectrum.at_points({"x": x, "q2": q2}, values, 0.01, **FACTS)
    ax = disfw.plot_scaling({"$x^$": data}, theory, ax=Figure().add_subplot())
    np.testing.assert_allclose(drawn(ax, "o"), np.c_[q2[:6], values[:6] * [2, 2, 2, 1, 1, 1]])
    for point in drawn(ax, "o")[:3]:
        assert np.isclose(drawn(ax, "None"), point).all(axis=1).any()
    assert [text.get_text() for text in ax.texts] == ["x = 0.1, i = 0", "x = 0.01, i = 1"]
    with pytest.raises(disfw.InputError, match="not product"):
        disfw.plot_scaling(data * data)


def test_a_point_at_another_x_has_no_share_in_the_curve_of_its_row():
    theory, bins = disfw.theory("allm97"), disfw.Binning.grid(x=[0.1, 0.4], q2=[100, 300, 1000, 3000])
    points = np.array([[0.13, 200], [0.2, 500], [0.2, 2000]])
    values = theory.reduced(*points.T, FACTS["beams"])
    data = replace(
        disfw.Spectrum.at_points({"x": points[:, 0], "q2": points[:, 1]}, values, 0.01, **FACTS), binning=bins
    )
    ax = disfw.plot_scaling(data, theory, ax=Figure().add_subplot())
    curves = [line.get_xydata().T for line in ax.lines if len(line.get_xdata()) > 3]
    for x, (q2, heights) in zip((0.2, 0.13), curves, strict=True):
        np.testing.assert_allclose(heights, theory.reduced(np.full(len(q2), x), q2, FACTS["beams"]))
    assert [line.get_xdata().tolist() for line in ax.lines if line.get_mfc() == "white"] == [[200]]
    assert [text.get_text() for text in ax.texts] == ["x = 0.2, i = 0"]


def test_errors_in_several_axes_get_panels_and_name_no_source_that_vanishes():
    spectrum = measured(1, disfw.Binning.grid(x=[0.1, 0.2, 0.3], q2=[1, 10, 100]))
    plot_breakdown(ax := Figure().add_subplot(), spectrum.with_systematic("cancelled", 1e-16))
    assert [text.get_text() for text in ax.texts] == ["1 ≤ Q² < 10 GeV²", "10 ≤ Q² < 100 GeV²"]
    assert "cancelled" not in ax.get_legend_handles_labels()[1]
    assert "data stat." in ax.get_legend_handles_labels()[1]


def test_a_second_spectrum_on_the_same_axes_widens_the_scale():
    low, high = (disfw.Spectrum.at_points({"x": [0.1, 0.2]}, [v, v + 1], 0.1, name=str(v)) for v in (1, 50))
    ax = high.plot(low.plot(Figure().add_subplot()))
    bottom, top = ax.get_ylim()
    assert bottom < 1
    assert 51 < top < 70
