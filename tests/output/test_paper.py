"""A paper's figures, read back from their files and from the artists as they are rendered."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path as Curve
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.output.plots import spectra
from dis_framework.output.plots.spectrum import value_label
from dis_framework.output.report.event_figures import every_control_figure
from dis_framework.output.report.published import published_figures
from dis_framework.physics.structure import allm97
from dis_framework.physics.theory import ErrorRule, ErrorSet

BEAMS, ODD = "27.5x920", "_a$b^$ 5%\\"
X, Q2 = [0.004, 0.01, 0.04, 0.3], [200, 500, 3000]


def with_band(size):
    """ALLM97, whose members lie `size` above it and half that below."""

    def member(factor):
        return disfw.theory(lambda x, q2: factor * allm97(x, q2))

    others = [member(1 + size), member(1 - size / 2)]
    return disfw.theory(ErrorSet(ODD, member(1), lambda: others, ErrorRule(3, "hessian")))


@pytest.fixture(scope="module")
def result():
    simulation, data = (
        disfw.simulate(count, BEAMS, q2_min=100, detector="zeus-gaussian", seed=count)
        for count in (12_000, 6000)
    )
    samples = {"mc": {"events": simulation}, "data": {"events": data, "role": "data", "luminosity": 1.2345}}
    analysis = disfw.Analysis(
        methods=["el", "da"],
        samples=samples,
        selection={"q2": {"min": 150}},
        measurements={"plane": {"truth": {"x": X, "q2": Q2}}, "line": {"truth": {"q2": Q2}}},
        predictions={"pdf": {"theory": with_band(0.2)}},
        accept=["luminosity"],
        studies=False,
    )
    return disfw.run(analysis)


def page_of(path):
    """Its size in mm, and its text."""
    with closing(pypdfium2.PdfDocument(path)) as document:
        return np.array(document[0].get_size()) * 25.4 / 72, document[0].get_textpage().get_text_range()


def test_the_command_writes_pages_of_the_journals_width_under_the_label(result, tmp_path):
    result.save(tmp_path / "result.npz")
    arguments = ["figures", str(tmp_path), "-o", str(tmp_path / "out"), "--measurement", "line"]
    arguments += ["--experiment", ODD, "--preliminary", "--journal", "EPJC", "--style", "LHCb2"]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert {file.stem for file in tmp_path.glob("out/*")} == {
        "line-unfolded",
        "line-uncertainties",
        "line-predictions",
    }
    (width, _), text = page_of(tmp_path / "out/line-unfolded.pdf")
    assert width == pytest.approx(84, abs=0.01)
    for words in (ODD, "Pseudo-data, preliminary", "= 318 GeV, 1.23 pb"):
        assert words in text
    assert "best" not in text
    assert b"Accepted findings: luminosity" in (tmp_path / "out/line-unfolded.pdf").read_bytes()


def test_only_data_without_a_truth_pass_for_a_measurement(result, tmp_path):
    real = disfw.load_result(Path(__file__).parents[1] / "stored/format-1/real-data.npz")
    expected = disfw.run(
        result.analysis.replace(samples={"mc": result.analysis.samples["mc"]}, projection={"luminosity": 1e4})
    )
    texts = []
    for results in ([real], [real, expected]):
        with disfw.Paper(experiment="H1", width=123.4).figure(tmp_path / "a.pdf", *results, height=50):
            pass
        size, text = page_of(tmp_path / "a.pdf")
        assert size == pytest.approx([123.4, 50], abs=0.01)
        texts.append(text)
    assert "Pseudo" not in texts[0]
    assert "Projection" not in texts[0]
    assert "Projection" in texts[1]
    assert "10 fb" in texts[1]


def test_what_is_made_of_simulated_data_says_so_in_every_export(result, tmp_path):
    own = result["line", "da"].spectrum
    table = replace(own, simulated=frozenset(), data_set="", phase_space={"y": (0, 0.9), "z": (0, 1)})
    ratio = table / replace(own, phase_space={"y": (0, 0.9)})
    assert result["line", "truth"].spectrum.simulated == {"simulation"}
    disfw.export_latex({"ratio": ratio}, tmp_path / "a.tex")
    caption = (tmp_path / "a.tex").read_text()
    for words in (r"y \textless{} 0.9. Beams: e- 27.5", "Pseudo-data, not a measurement"):
        assert words in caption
    disfw.export_hepdata({"ratio": ratio}, tmp_path / "a.tar.gz")
    disfw.export_yoda({"ratio": ratio}, tmp_path / "a.yoda")
    for read in (disfw.read_hepdata(tmp_path / "a.tar.gz", "ratio"), disfw.read_yoda(tmp_path / "a.yoda")):
        assert read.simulated == {"pseudo-data"}

    def label(*drawn):
        with disfw.Paper().figure(tmp_path / "a.pdf", *drawn, height=40) as ax:
            ax.set_axis_off()
        return page_of(tmp_path / "a.pdf")[1]

    assert "data" not in label(table, disfw.theory("allm97")).lower()
    assert "Pseudo-data and data" in (both := label(ratio, table))
    assert both.count("318 GeV") == 1
    with pytest.raises(disfw.InputError, match="spectrum, table or theory"):
        label()


def test_your_own_ticks_stay_and_texts_that_collide_are_refused(result, tmp_path):
    def draw(*places):
        with disfw.Paper().figure(tmp_path / "a.pdf", result, height=40) as ax:
            ax.set_xticks([*places, 7], ["first", "second", "beyond the axis"])
            ax.set_xlim(0, 1)

    draw(0.2, 0.8)
    assert "first second" in page_of(tmp_path / "a.pdf")[1]
    with pytest.raises(disfw.InputError, match="'second' runs into 'first'"):
        draw(0.2, 0.22)


def test_a_figure_takes_two_columns_if_one_is_not_legible(result, tmp_path):
    paper = disfw.Paper(experiment="A collaboration whose name is far too long to fit")
    assert set(paper.write(result, tmp_path, "line", method="el").values()) == {179}
    with pytest.raises(disfw.InputError, match=r"not legible at 86 mm, as .* leaves the page"):
        disfw.Paper(experiment=paper.experiment, columns=1).write(
            result, tmp_path / "no", "line", method="el"
        )
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize(
    ("style", "font"), [("plothist", b"LM(Roman|Sans)|LatinModern"), ("LHCb1", b"T(ermes|imes)")]
)
def test_a_style_brings_its_font(result, tmp_path, caplog, style, font):
    with disfw.Paper(style=style).figure(tmp_path / "a.pdf", result, height=40):
        pass
    assert re.search(font, (tmp_path / "a.pdf").read_bytes())
    assert not caplog.records


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "ATLASTex"}, "unknown style"),
        ({"journal": "nature"}, "unknown journal"),
        ({"width": 8.6}, "width: should be greater"),
        ({"width": float("nan")}, "width"),
        ({"width": 90, "columns": 1}, "not both"),
        ({"columns": 3}, "columns"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.Paper(**options)


def covered(ax):
    """The labels and legends that a line, bar, marker or band touches, or that touch each other."""
    ax.figure.draw_without_rendering()
    labels = [*ax.texts, ax.get_legend()]
    boxes = [label.get_window_extent() for label in labels]
    touched = {label for label, box in zip(labels, boxes, strict=True) if box.count_overlaps(boxes) > 1}
    for label, box in zip(labels, boxes, strict=True):
        assert ax.bbox.contains(*box.p0)
        assert ax.bbox.contains(*box.p1)
        for line in ax.lines:
            points = ax.transData.transform(np.asarray(line.get_xydata(), dtype=float))
            if line.get_linestyle() == "None":
                is_on = box.padded(line.get_markersize() * ax.figure.dpi / 144).count_contains(points)
            else:
                is_on = len(points) and Curve(points).intersects_bbox(box, filled=False)
            touched |= {label} if is_on else set()
        for collection in ax.collections:
            is_band = bool(len(collection.get_facecolor()))
            paths = map(ax.transData.transform_path, collection.get_paths())
            touched |= {label for path in paths if len(path) and path.intersects_bbox(box, filled=is_band)}
    return touched


@pytest.mark.parametrize(
    ("xs", "q2s", "error", "columns"), [(3, 2, 0.3, 1), (8, 12, 0.02, 1), (20, 9, 0.02, 1), (14, 6, 0.3, 2)]
)
def test_no_label_of_the_reduced_cross_section_lies_under_anything(result, tmp_path, xs, q2s, error, columns):
    bins = disfw.Binning.grid(x=np.geomspace(1e-4, 0.7, xs + 1), q2=np.geomspace(2, 3e4, q2s + 1))
    points, theory = np.sqrt(bins.lower * bins.upper), with_band(error)
    values = theory.reduced(*points.T, BEAMS) * np.random.default_rng(xs).lognormal(0, error, len(bins))
    kept = np.isfinite(values)
    errors, facts = (
        {"data": np.diag(error * values[kept]) ** 2},
        {"beams": result.beams, "current": "neutral"},
    )
    reduced = disfw.Spectrum(
        "reduced", "", bins.select(kept), points[kept], values[kept], errors, {}, values[kept], None, **facts
    )
    paper = disfw.Paper(columns=columns)
    with paper.figure(tmp_path / "a.pdf", result, height=min(60 + 10 * xs, 200)) as ax:
        disfw.plot_scaling({"data": reduced}, theory, ax=ax)
    assert len(ax.texts) == len(set(points[kept, 0]))
    assert not covered(ax)
    heights = [text.get_position()[1] for text in ax.texts]
    assert error > 0.1 or heights == sorted(heights)  # each is still beside its own row


def heights_of_bands(ax):
    return np.unique(
        np.concatenate([path.vertices[:, 1] for c in ax.collections for path in c.get_paths()]).round(6)
    )


def test_the_band_is_drawn_around_the_theory_and_stays_out_of_the_chi2(result):
    spectrum, theory = result["line", "best"].spectrum, with_band(0.1)
    central, down, up = disfw.theory_band(spectrum, theory)
    np.testing.assert_allclose([down, up], [0.05 * central, 0.1 * central])
    figures = {figure.name: figure for figure in published_figures(result, ["line"], None, theory)}
    figures["line-unfolded"].panels[0][1](ax := Figure().add_subplot())
    assert heights_of_bands(ax.child_axes[1]) == pytest.approx([0.95, 1.1])
    figures["line-predictions"].panels[0][1](ax := Figure().add_subplot())
    assert heights_of_bands(ax.child_axes[0]) == pytest.approx(
        np.sort(np.r_[0.9 * central, 1.2 * central]), abs=1e-6
    )
    assert result.beside("line").comparisons["pdf"].chi2 == pytest.approx(
        disfw.compare(spectrum, central).chi2
    )


def test_a_ratio_of_reduced_cross_sections_is_drawn_like_one(result):
    top, bottom = (result["plane", method].reduced for method in ("el", "da"))
    assert (
        len(set(top.at("q2"))) > len(Q2) - 1
    )  # the limit in y moves a point, so points alone make no panels

    def places(spectrum, plot):
        plot(spectrum, ax := Figure().add_subplot())
        return [line.get_xdata().tolist() for line in ax.lines if line.get_marker() == "o"], len(ax.texts)

    for plot in (
        lambda spectrum, ax: spectrum.plot(ax),
        lambda spectrum, ax: disfw.plot_scaling(spectrum, ax=ax),
    ):
        assert places(top / bottom, plot) == places(top, plot)
    spectra.plot_spectra(ax := Figure().add_subplot(), {"ratio": top / bottom})
    assert [text.get_text() for text in ax.texts] == ["200 ≤ Q² < 500 GeV²", "500 ≤ Q² < 3000 GeV²"]
    (across,) = [line.get_xdata() % 1 for line in ax.lines if line.get_label() == "ratio"]
    np.testing.assert_allclose(X[0] * (X[-1] / X[0]) ** ((across - 0.04) / 0.92), top.at("x"))


def test_every_method_has_its_own_control_plots(result):
    figures = dict(every_control_figure(result, "da"))
    assert list(figures) == ["After all cuts, with da", "After all cuts, with el"]
    for method, figure in zip(("da", "el"), figures.values(), strict=True):
        figure.apart()[f"{figure.name}-x"].panels[0][1](ax := Figure().add_subplot())
        assert (
            np.nansum(ax.child_axes[0].lines[0].get_ydata())
            == result.controls(method)["x"].data.values().sum()
        )


def test_a_formula_of_pure_numbers_is_one_on_its_axis(result):
    bins = {"pure": {"truth": {"1 - y": [0, 0.5, 1]}}, "other": {"truth": {"q2 / 2": [50, 500]}}}
    samples = {"mc": result.analysis.samples["mc"]}
    predicted = disfw.run(disfw.Analysis(methods=[], samples=samples, measurements=bins))
    labels = [value_label(predicted[name, "truth"].spectrum) for name in bins]
    assert labels == [r"d$\sigma$/d(1 - y) [pb]", r"d$\sigma$/d(q2 / 2) [pb/[q2 / 2]]"]
    (figure,) = published_figures(predicted, ["pure"], None, None)
    figure.panels[0][1](ax := Figure().add_subplot())
    assert ax.get_legend_handles_labels()[1] == ["mc"]


@pytest.mark.parametrize(
    ("densities", "label"),
    [({"z": True}, "1/$N$ d$n$/dz"), ({"z": True, "x": True}, "1/$N$ d$^2$$n$/dz d$x$"), ({}, "1/$N$ $n$")],
)
def test_a_multiplicity_names_its_own_variables(densities, label):
    points = {"z": [0.5], "x": [0.1], "q2": [10]}
    assert (
        value_label(disfw.Spectrum.at_points(points, [1], 0.1, quantity="multiplicity", densities=densities))
        == label
    )
