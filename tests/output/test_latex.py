"""Tables for a reader: their digits, their columns, and their LaTeX. No TeX is needed to check them."""

import re
import sys
import unicodedata
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.cli import main
from dis_framework.output.digits import Digits, coordinates
from dis_framework.output.exports import latex
from dis_framework.output.exports.latex_text import latex_label, latex_text
from dis_framework.output.number_tables import axis_columns, sources_table, values_table

AWKWARD = r"[a_b % c & d # e $ f \ g {h} ~i ^j <k> |l| \input{m}"
RESERVED = {"textbackslash": "\\", "textasciitilde": "~", "textasciicircum": "^", "textless": "<"}
RESERVED |= {"textgreater": ">", "textbar": "|", "textasciigrave": "`"}


def value_of(text):
    """Exactly, from our text or from its LaTeX."""
    text = re.sub(r"\\textsuperscript|[${}]", "", text).replace(r"\times", "×")
    return Fraction(unicodedata.normalize("NFKC", text).replace("−", "-").replace("×10", "e"))


def columns_of(table):
    return {column.heading: column.cells for column in (*table.places, *table.columns)}


def floats_of(path):
    """Each float's caption, and its rows below the heading."""
    pattern = r"\\begin\{table\*\}.*?\n(.*?)\n.*?\\\\\n\\hline\n(.*?) \\\\\n\\hline\\hline"
    found = re.findall(pattern, path.read_text(encoding="ascii"), re.DOTALL)
    return [(caption, [row.split(" & ") for row in body.split(" \\\\\n")]) for caption, body in found]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.827, 0.119, "0.83 0.12"),  # the Particle Data Group's two examples
        (0.827, 0.367, "0.8 0.4"),
        (0.827, 0.03549, "0.827 0.035"),
        (0.827, 0.0355, "0.83 0.04"),
        (0.827, 0.0949, "0.83 0.09"),
        (0.827, 0.095, "0.83 0.10"),
        (-0.004, 0.5, "0.0 0.5"),
        (-12345.6, 420, "−12300 400"),
        (3.456e-7, 2.1e-8, "3.46×10⁻⁷ 0.21×10⁻⁷"),
        (9.7e-5, 9.7e-5, "0.00010 0.00010"),
        (9.97e-7, 5e-8, "1.00×10⁻⁶ 0.05×10⁻⁶"),
        (2 / 3, 0, "0.6667 0.0000"),
        (0, 0, "0 0"),
        (np.nan, np.inf, "– –"),
    ],
)
def test_digits_by_example(value, error, text):
    assert " ".join(map(Digits.of(value, error).text, (value, error))) == text


@settings(max_examples=300)
@given(st.integers(1000, 9999), st.integers(-30, 30), st.floats(-1e9, 1e9))
def test_digits_follow_the_rule_of_the_particle_data_group(leading, power, pull):
    error = float(f"{leading}e{power}")
    step = Fraction(10) ** (power + (2 if leading < 3550 else 3))
    digits = Digits.of(value := pull * error, error)
    for number in (value, error):
        text = digits.text(number)
        assert value_of(text) % step == 0
        assert abs(value_of(text) - Fraction(number)) <= step * Fraction(50001, 100000)
        if decimals := value_of(text) and re.search(r"\.(\d+)(.*)", text):
            assert value_of(f"1{decimals[2]}") / 10 ** len(decimals[1]) == step  # a last zero is written too


def test_edges_stay_as_typed_and_apart():
    assert coordinates([12345.0, 0.1 + 0.2, 2 / 3, 5e-5, -np.inf]) == [
        "12345",
        "0.3",
        "0.6667",
        "0.00005",
        "−∞",
    ]
    assert coordinates([1e-8, 0.002]) == ["1×10⁻⁸", "2×10⁻³"]
    assert coordinates([1.000012345, 1.000023456]) == ["1.00001", "1.00002"]


@settings(max_examples=200)
@given(st.lists(st.integers(32, 126).map(chr)).map("".join) | st.text("$\\{}[]*-',`\"%"))
@example(AWKWARD)
def test_ascii_reads_back_from_its_latex(text):
    """A small TeX, which knows the escapes and refuses all else that is special."""
    source, printed = latex_text(text), ""
    assert not re.search(r"^[\[*]|--|''|,,", source)
    tokens = r"\\texttt\{\\symbol\{34\}\}|\\([a-z]+)\{\}|\\([_%&#${}])|(\{\})|(.)"
    for token in re.finditer(tokens, source):
        command, escaped, empty, plain = token.groups()
        assert plain is None or plain not in '\\_%&#${}~^<>|`"'
        printed += RESERVED[command] if command else "" if empty else escaped or plain or '"'
    assert printed == " ".join(text.split())


@settings(max_examples=200)
@given(st.lists(st.integers(0, 0x2FFF).map(chr)).map("".join) | st.text("αΩµ²⁻ᵣ$\\é\u0301−\n{"))
def test_any_text_gives_one_line_of_ascii_with_its_groups_closed(text):
    source = latex_text(text)
    assert source.isascii()
    assert source.isprintable()
    bare = re.sub(r"\\[_%&#${}~^]", "", source)
    assert not re.search(r"[%&#_^~]|\$\$|\\\\", re.sub(r"\\[_%&#${}~^]", "a", source))
    while (inner := re.sub(r"\{[^{}$]*\}|\$[^{}$]*\$", "", bare)) != bare:
        bare = inner
    assert not set(bare) & set("{}$")


def test_unicode_by_example():
    assert latex_text("Δφ σᵣ pb⁻¹ µ") == (
        r"${\Delta}{\phi}$ ${\sigma}$\textsubscript{r} pb\textsuperscript{${-}$1} ${\mu}$"
    )
    assert latex_text("Łódź u\u0308 中") == r"\L{}\'{o}d\'{z} \"{u} {[}U+4E2D]"


def test_a_label_keeps_its_formulas_if_they_are_only_symbols():
    assert latex_label(r"jet_1 $p_T^\mathrm{jet}$ [\$]") == r"jet\_1 \(p_T^\mathrm{jet}\) [\$]"
    for tex in (r"$\input{a}$", "$^^5cinput$", "$a%$", "$a&b$", "${a$", "$}a{$", "$a", r"$a\\b$", "$é$"):
        assert latex_label(tex) is None


def test_the_errors_add_up_with_those_that_are_no_shifts():
    spectrum = disfw.Spectrum.at_points(
        {"x": [0.01], "q2": 100}, [2], 0.05, {"calibration": 0.12}, {"scale": -0.16}, beams="25x1000"
    )
    spectrum = replace(spectrum, quantity="reduced", sides={"scale": (np.array([-0.27]), np.array([0.05]))})
    place = {"Q² [GeV²]": ["100"], "x": ["0.01"], "y": ["0.100"]}
    assert columns_of(values_table(spectrum)) == place | {
        "σᵣ": ["2.00"],
        "stat.": ["0.05"],
        "syst.": ["0.20"],
        "total": ["0.21"],
        "syst. up, down": [("+0.13", "−0.30")],  # 0.12 with 0.05, and with 0.27
    }
    assert columns_of(sources_table(spectrum)) == place | {
        "total": ["10.3"],
        "data stat.": ["2.5"],
        "calibration": ["6.0"],
        "scale": ["−8.0"],
        "scale up, down": [("−13.5", "+2.5")],
    }
    assert columns_of(sources_table(replace(spectrum, quantity="asymmetry")))["scale"] == ["−0.160"]


def test_a_small_statistical_error_does_not_read_as_zero():
    table = values_table(disfw.Spectrum.at_points({"x": [0.1]}, [0.4312], 0.0004, shifts={"scale": 0.05}))
    assert [column.cells[0] for column in table.columns] == ["0.43", "0.0004", "0.05", "0.05"]


def test_a_column_has_one_notation():
    def cells(values, statistical, **errors):
        table = values_table(disfw.Spectrum.at_points({"x": [0.1, 0.2]}, values, statistical, **errors))
        return [column.cells for column in table.columns]

    assert cells([1.74e6, 372_300], [6e4, 900])[0] == ["1.74×10⁶", "3.723×10⁵"]
    _, _, systematic, _, apart = cells(
        [0, 0.02], 6e-4, shifts={"scale": [2e-7, 2e-5]}, apart={"response": np.diag([8e-6, 0.024]) ** 2}
    )
    assert (systematic, apart) == (["0.0000", "0.00002"], ["0.0000", "0.024"])


def test_species_and_charges_have_their_symbols():
    for axis, values, texts in (("species", [-211, 321], ["π⁻", "K⁺"]), ("charge", [-1, 1], ["−1", "+1"])):
        binning = disfw.Binning.grid(z=[0, 1]).with_category(axis, values)
        assert next(axis_columns(binning)).cells == texts


def test_a_large_table_is_cut_into_pages_and_loses_no_number(tmp_path):
    x, rng = np.arange(1, 101) / 1000, np.random.default_rng(1)
    shifts = {f"{AWKWARD} {n}": rng.normal(0, 0.01, 100) for n in range(60)}
    spectrum = disfw.Spectrum.at_points(
        {"x": x}, np.ones(100), 0.01, shifts=shifts, accepted=frozenset({"copies"})
    )
    disfw.export_latex({AWKWARD: spectrum}, path := tmp_path / "large.tex")
    floats, by_x = floats_of(path), {}
    for _, rows in floats:
        assert len(rows) <= latex.PAGE_ROWS
        assert len(rows[0]) < 12
        for place, *cells in rows:
            by_x.setdefault(float(place), []).extend(map(value_of, cells))
    expected = np.c_[100 * spectrum.errors, np.ones(100), 100 * spectrum.shift_matrix.T]
    assert np.array([by_x[each][4:] for each in x], float) == pytest.approx(expected, abs=0.0501)
    assert ["accepted: copies" in caption for caption, _ in floats if "continued" not in caption] == [
        True
    ] * 2
    text = path.read_text()
    assert r"\input{m}" not in text
    assert max(part.count(r"\begin{table*}") for part in text.split(r"\clearpage")) <= 18  # of older LaTeX


def test_the_command_writes_the_point_of_each_reduced_cross_section(events, describe, tmp_path, monkeypatch):
    bins = {"plane": {"truth": {"x": [0.01, 0.04, 0.3], "q2": [500, 1000, 4000]}}}
    beside = {"harder": {"weight": "weight * true_q2 / 500"}}
    result = disfw.run(describe({"events": events}, measurements=bins, predictions=beside))
    result.save(stored := tmp_path / "result.npz")
    monkeypatch.setattr(sys, "argv", ["disfw", "export", str(stored), "-o", str(tmp_path / "tables.tex")])
    with pytest.raises(SystemExit, match="0"):
        main()
    (caption, rows), _, (_, predicted) = floats_of(tmp_path / "tables.tex")
    assert "Pseudo-data, not a measurement" in caption
    assert caption.endswith(r"\label{tab:plane}")
    q2, x, y, values, _, _, errors = np.array([list(map(value_of, row)) for row in rows], float).T
    spectrum = result["plane", "da"].reduced
    assert np.c_[x, q2] == pytest.approx(spectrum.points, rel=5e-4)
    assert y == pytest.approx(q2 / (4 * 27.5 * 920 * x), rel=6e-3)
    assert errors == pytest.approx(spectrum.errors, rel=0.15)
    assert (abs(values - spectrum.values) < 0.15 * errors).all()
    assert [row[3] for row in predicted] == [rf"{row[3]} ${{\pm}}$ {row[6]}" for row in rows]
