"""What the report says and draws."""

import html
import io
import itertools
import re

import hist
import numpy as np
import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image

import dis_framework as disfw
from dis_framework.output import style, ticks
from dis_framework.output.plots import reconstruction, spectra
from dis_framework.output.plots.grid import PanelGrid
from dis_framework.output.report import drawing

X, Q2 = [0.003, 0.01, 0.04, 0.3], [200, 500, 3000]


def sample(count, **more):
    return {"simulate": {"events": count, "q2_min": 100}, "detector": "zeus-gaussian", **more}


@pytest.fixture(scope="module")
def result():
    analysis = disfw.Analysis(
        beams="27.5x920",
        methods=["el", "jb"],
        samples={"mc": sample(30_000), "fake": sample(2000, role="background", cross_section=100)},
        selection={"q2": {"min": 150}},
        controls=["q2"],
        measurements={
            "plane": {"truth": {"x": X, "q2": Q2}, "selection": {"y": {"min": 0.01}}},
            "hopeless": {"truth": {"q2": Q2}, "max_error": 1e-6},
        },
        systematics={"energy": {"kind": "lepton_energy", "up": 0.02, "down": 0.005}},
        studies=False,
    )
    return disfw.run(analysis)


def text_of(result, folder):
    """The page without its tags and settings."""
    disfw.write_outputs(result, folder, store=False)
    page = (folder / "report.html").read_text(encoding="utf-8").partition('<h2 id="provenance">')[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def test_the_page_leads_with_best_and_accounts_for_every_cut(result, tmp_path):
    text, best = text_of(result, tmp_path), result["plane", "best"]
    spectrum = best.spectrum
    assert f"plane best {len(spectrum.values)}" in text
    theory = disfw.theory("allm97").reduced(spectrum.at("x"), spectrum.at("q2"), "27.5x920")
    shifts = spectrum.shift_matrix * theory / spectrum.values
    covariance, residuals = sum(spectrum.covariances.values()) + shifts.T @ shifts, spectrum.values - theory
    assert f"χ²/ndf = {residuals @ np.linalg.solve(covariance, residuals):.1f}/{len(theory)}" in text
    assert "Q² [GeV²] x y σᵣ stat. syst. total" in text
    assert "The errors by source, in per cent" in text
    assert "hopeless No method has a bin to report." in text
    left = " ".join(f"{result.cut_flow('mc', method, 'plane')[-1].events:,}" for method in ("el", "jb"))
    assert f"for plane: y ≥ 0.01 {left}" in text
    assert "Without the cut on Q²" in text
    assert "Q² ≥ 150" in text
    assert "q2" not in text
    assert {"control", "control-without-q2", "plane-reduced"} <= {f.stem for f in tmp_path.glob("figures/*")}


def test_a_projection_says_so_and_has_no_chi2(result, tmp_path):
    text = text_of(result.redo(projection={"luminosity": 2500}), tmp_path)
    assert "a projection to 2,500 pb⁻¹" in text
    assert "simulation stat., apart" in text
    assert "χ²/ndf =" not in text


def drawn(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def test_the_map_and_the_points_have_the_colour_of_the_serving_method(result):
    spectrum, colours = result["plane", "best"].spectrum, style.palette(["unused", "el", "jb"])
    methods = (["jb", "el"] * 3)[: len(spectrum.values)]
    figure = Figure(dpi=50)
    spectra.plot_served(ax := figure.add_subplot(), spectrum.binning, methods, colours)
    ax.get_legend().remove()
    figure.savefig(buffer := io.BytesIO(), format="png")
    image = Image.open(buffer).convert("RGB")
    middles = np.sqrt(spectrum.binning.lower * spectrum.binning.upper)
    for (x, y), method in zip(ax.transData.transform(middles), methods, strict=True):
        assert image.getpixel((x, image.height - y)) == pytest.approx(
            255 * np.array(to_rgb(colours[method])), abs=1
        )
    row = spectrum.select(spectrum.binning.lower[:, 1] == Q2[0])
    line = disfw.Spectrum(**vars(row) | {"binning": disfw.Binning.grid(x=X), "points": row.points[:, :1]})
    spectra.plot_result(
        ax := Figure().add_subplot(), line, methods[:3], {"mine": 1.25 * line.values}, colours
    )
    marks = drawn(ax.child_axes[1], "jb")
    assert (marks.get_color(), list(marks.get_ydata())) == (colours["jb"], pytest.approx([0.8, 0.8]))
    assert marks.get_xdata() == pytest.approx(line.at("x")[[0, 2]])  # σ_r stands at its points


def test_a_control_plot_divides_by_the_whole_stack():
    def filled(values):
        made = hist.Hist.new.Reg(3, 0, 3, name="v").Weight()
        made[...] = np.c_[values, values]
        return made

    parts = filled([110.0, 50, 30]), filled([80.0, 40, 20]), {"fake": filled([20.0, 10, 5])}
    reconstruction.plot_control(ax := Figure().add_subplot(), *parts, np.array([10.0, 10, 1]))
    upper, lower = ax.child_axes
    assert upper.get_ylim()[0] < 5  # the background shows
    assert lower.lines[0].get_ydata() == pytest.approx([1.1, 1, 1.2])
    heights = np.unique(lower.collections[0].get_paths()[0].vertices[:, 1].round(9))
    assert heights == pytest.approx([0.8, 0.9, 0.96, 1.04, 1.1, 1.2])


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 6), min_size=2, max_size=4), st.integers(0, 99))
def test_a_grid_has_a_panel_for_each_bin_of_the_other_axes(counts, seed):
    whole = disfw.Binning.grid(**{name: np.arange(n + 1) for name, n in zip("zxab", counts, strict=False)})
    kept = np.random.default_rng(seed).random(len(whole)) < 0.8
    binning = whole.select(kept | (np.arange(len(whole)) == 0))
    grid, panels = PanelGrid(binning), {}
    for corner, low, high, row in zip(binning.lower, *grid.ends, grid.rows, strict=True):
        if np.isfinite(row):
            assert np.floor(low) == np.floor(high) < grid.shape[0]
            panels.setdefault((np.floor(low), row), set()).add(tuple(corner[grid.others]))
    assert all(len(slices) == 1 for slices in panels.values())
    assert len(panels) == -(-len({tuple(corner[grid.others]) for corner in binning.lower}) // grid.every)


def test_a_point_in_a_grid_lies_at_its_ticks():
    binning = disfw.Binning.grid(x=[0.01, 0.1, 1], q2=[10, 100, 1000], z=[0.1, 0.3, 0.5, 0.7])
    values = np.full(len(binning), 5.0)
    values[binning.index(*np.array([[0.5], [500], [0.4]]))[0] - 1] = 10
    spectrum = disfw.Spectrum(
        "value", "", binning, binning.centres, values, {"data": np.eye(12)}, {}, values, None
    )
    spectra.plot_spectra(ax := Figure().add_subplot(), {"da": spectrum})
    x, y = drawn(ax, "da").get_xydata()[values == 10][0]
    for axis, place, label in ((ax.xaxis, x, "0.4"), (ax.yaxis, y, "10")):
        (tick,) = np.flatnonzero(np.isclose(axis.get_majorticklocs(), place))
        assert axis.get_majorticklabels()[tick].get_text() == label
    assert len(ax.texts) == 4
    (heading,) = [text for text in ax.texts if (np.floor(text.get_position()) == np.floor([x, y])).all()]
    assert heading.get_text() == "0.1 ≤ x < 1\n100 ≤ Q² < 1000 GeV²"


def test_the_pdf_has_its_tick_labels_where_matplotlib_puts_their_values(tmp_path):
    axes = []

    def plot(ax):
        ax.set(xscale="log", xlim=(2, 3000), ylim=(-1.5, 0.8))
        axes.append(ax)

    assert len(drawing.ReportFigure("one", "", [("", plot), ("", lambda ax: None)]).draw(tmp_path)) == 2
    document = pypdfium2.PdfDocument((tmp_path / "one.pdf").read_bytes())
    text = document[0].get_textpage()
    expected = axes[0].transData.transform([1000, -0.5]) * 72 / axes[0].figure.dpi
    for along, label in enumerate(["1000", "-0.5"]):
        start, count = text.search(label).get_next()
        boxes = np.array([text.get_charbox(start + n) for n in range(count)])
        assert (boxes[:, along].min() + boxes[:, along + 2].max()) / 2 == pytest.approx(
            expected[along], abs=1
        )
    document.close()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-12, 12), st.floats(0.01, 12), st.booleans())
def test_tick_labels_read_back_as_their_values(start, decades, log):
    low, high = 10**start * (1 if log else -1), 10 ** (start + decades)
    values = ticks.round_values(low, high, log)
    plain = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
    labels = [
        re.sub("(^|×)10(?=[^0-9.])", lambda m: "e" if m[1] else "1e", t) for t in ticks.tick_labels(values)
    ]
    assert 2 <= len(values) <= ticks.MAX_TICKS + 1
    assert [float(label.translate(plain)) for label in labels] == pytest.approx(
        values, rel=1e-9, abs=1e-9 * high * (not log)
    )


def test_methods_get_colours_that_differ():
    colours = [np.array(to_rgb(shade)) for shade in style.palette(map(str, range(200))).values()]
    assert len({tuple(shade) for shade in colours}) == 200
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(colours[:20], 2)) > 0.1


def test_labels_come_from_the_quantity():
    assert style.axis_label("q2", "true") == "true $Q^2$ [GeV²]"
    assert style.axis_label(disfw.Quantity("pT", "$p_T$", "GeV")) == "$p_T$ [GeV]"
    assert style.axis_label(disfw.Quantity("cost $", r"$\mbox{a$")) == r"cost \$"
