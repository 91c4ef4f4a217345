"""Formulas against NumPy written out, and their parser against any text."""

import pickle
import time
import warnings

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.model.formula import FUNCTIONS, MAX_CHAIN, MAX_DEPTH, Formula, check_definitions, inputs_of

A, B = np.array([0.2, 0.5, 0.9, 0.7]), np.array([-1.5, 0.5, 3.0, 0.0])
VALUES = {"a": A, "b": B, "jb.y": 2 * A, "t[0][12]": 3 * B, "E-pz #1": A + B, "gap": np.full(4, np.nan)}
SEEDED = settings(max_examples=300, derandomize=True, deadline=None, database=None)


def value(text):
    return Formula(text)(VALUES.__getitem__, 4)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 - a", 1 - A),
        (" -a**2 + 2**-1 * b / a\n - +3", -(A**2) + 0.5 * B / A - 3),
        ("2**3**2 - 7 / 2", [508.5] * 4),
        ("t[0][ 12 ] * pi / 180 + jb.y", 3 * B * np.pi / 180 + 2 * A),
        ("'E-pz #1' / 1e3", (A + B) / 1000),
        ("sqrt(a) + exp(b) * log(a) - log10(a)", np.sqrt(A) + np.exp(B) * np.log(A) - np.log10(A)),
        ("sin(a) + 2 * cos(a) + 3 * tan(a)", np.sin(A) + 2 * np.cos(A) + 3 * np.tan(A)),
        ("asin(sin(a)) + acos(cos(a)) + atan(tan(a))", 3 * A),
        ("asinh(sinh(a)) + acosh(cosh(a)) + atanh(tanh(a))", 3 * A),
        ("atan2(b, a) + hypot(a, b)", np.arctan(B / A) + np.sqrt(A**2 + B**2)),
        ("abs(b) * sign(b) + floor(b) + mod(b, 2)", B + np.array([-2 + 0.5, 0.5, 3 + 1, 0])),
        ("min(a, b) - 2 * max(a, 0.6)", [-2.7, -0.7, -0.9, -1.4]),
        ("(a > b) + (a >= b) + (a == b)", [2, 2, 0, 2]),
        ("-(a < b) - (a <= b) - (a != b)", [-1, -1, -3, -1]),
        ("0.2 < a <= 0.7", [0, 1, 0, 1]),
        ("a > 0.3 and b < 1 and b or not a > 0.3", [1, 1, 0, 0]),
        ("where(b > 0, log(b), a)", [0.2, np.log(0.5), np.log(3), 0.7]),
        ("where(b > 0, gap, 1)", [1, np.nan, np.nan, 1]),
        ("a / b * 0 + sqrt(b)", [np.nan, 0.5**0.5, 3**0.5, np.nan]),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(value(text), expected, rtol=1e-12)


def test_an_absent_input_gives_an_absent_value():
    texts = ["gap**0", "1**gap", "gap > 0", "gap != 0", "not gap", "1 or gap", "0 and gap", "1 < 0 < gap"]
    texts += ["hypot(1e999, gap)", "min(a, gap)", "max(gap, a)", "where(gap, a, b)", "where(gap > 0, a, b)"]
    texts += [f"{name}({', '.join(['gap'] * takes)})" for name, (_, takes) in FUNCTIONS.items()]
    assert not [text for text in texts if not np.isnan(value(text)).all()]


def test_integers_neither_overflow_nor_round():
    small = {"n": np.array([200, 3], dtype=np.uint8)}
    np.testing.assert_allclose(Formula("-n * n + n**-1")(small.__getitem__, 2), [-39999.995, -9 + 1 / 3])


def test_it_knows_its_names_and_can_be_pickled():
    formula = pickle.loads(pickle.dumps(Formula("b * sin(pi * jb.y) + b / t[0][12] > 0")))
    assert formula.names == ("b", "jb.y", "t[0][12]")
    assert formula == Formula(formula.text)


def test_huge_numbers_take_no_time():
    start = time.process_time()
    for text in ("9**9**9**9**9", "9" * 1500, "0x" + "f" * 1900, "10**10**10 * a"):
        assert np.isposinf(value(text)).all()
    assert time.process_time() - start < 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a^2", r"formula 'a\^2': write a power as a\*\*2"),
        ("(a > 0) & (b > 0)", "write 'and'"),
        ("sqr(a)", "unknown function 'sqr'. Did you mean 'sqrt'"),
        ("np.sqrt(a)", "unknown function 'np.sqrt'"),
        ("open('file')", "unknown function 'open'"),
        ("min(a, b, 1)", "min takes 2 arguments, not 3"),
        ("sqrt(a, b)", "sqrt takes 1 argument, not 2"),
        ("sqrt(a, out=b)", "may hold only"),
        ("a +", "cannot be read"),
        ("", "cannot be read"),
        ("a; b", "cannot be read"),
        ("a # half\n+ b", "no comment"),
        ("a[-1]", "index of 0 or more"),
        ("a[0].b", "at its end"),
        ("a in b", "its operators may be"),
        *((text, "may hold only") for text in ("lambda: a", "[a for a in b]", "a if b else 1", "1j", "True")),
        ("a+" * 1000 + "a", "2,000 characters"),
        ("a" + "+a" * (MAX_DEPTH + 1), "100 operations deep"),
        ("-" * 1999 + "a", "100 operations deep"),
        ("a" + ".a" * 900, "100 operations deep"),
        ("a" + " or a" * 300, "100 operations deep"),
        ("(" * 900 + "a" + ")" * 900, "too many nested"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes(text, message):
    with pytest.raises(disfw.InputError, match=message):
        Formula(text)


def test_the_deepest_formula_works():
    np.testing.assert_allclose(value("a" + "+a" * MAX_DEPTH), (MAX_DEPTH + 1) * A)


PIECES = [*"ab01.,()[]{}+-*/^%<>=!&|~@:;'\"#\\ \n\0", *FUNCTIONS, "**", " and ", " not ", " if ", "pi", "1e9"]


@SEEDED
@given(st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_text_gives_values_or_is_refused(text):
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's own, about odd literals
            formula = Formula(text)
    except disfw.InputError:
        return
    values = formula(lambda name: A, 4)
    assert (values.shape, values.dtype) == ((4,), np.float64)


def joined(parts):
    operators = [("+", np.add), ("-", np.subtract), ("*", np.multiply), ("/", np.divide)]

    def join(left, operator, right):
        with np.errstate(all="ignore"):
            return f"({left[0]} {operator[0]} {right[0]})", operator[1](left[1], right[1])

    return st.builds(join, parts, st.sampled_from(operators), parts)


LEAVES = st.sampled_from([("a", A), ("b", B), ("gap", VALUES["gap"])]) | st.floats(-9, 9).map(
    lambda number: (repr(number), np.full(4, number))
)


@SEEDED
@given(st.recursive(LEAVES, joined, max_leaves=10))
def test_any_arithmetic_is_numpys(case):
    np.testing.assert_array_equal(value(case[0]), case[1])


def test_definitions_through_each_other():
    chain = {f"a{n + 1}": Formula(f"a{n} * a{max(n - 1, 0)} + x") for n in range(MAX_CHAIN)}
    check_definitions(chain)
    assert inputs_of([f"a{MAX_CHAIN}", "y"], chain) == {"a0", "x", "y"}
    with pytest.raises(disfw.InputError, match="a chain of more than 50"):
        check_definitions(chain | {"a0": Formula("x")})
    with pytest.raises(disfw.InputError, match="in a circle: a → b → c → a"):
        check_definitions({"a": Formula("b"), "b": Formula("1 + jb.c"), "c": Formula("a * x")})


def test_a_column_map_of_an_awkward_array():
    array = ak.Array(
        {"e": [{"E": 25_000}, {"E": None}], "t": [[90.0, 1], []], "a": [1, 2], "b": [4, 8], "a/b": [7, 9]}
    )
    mapped = {"energy": "e.E / 1000", "angle": "t[0] * pi / 180", "own": "a/b", "ratio": "a / b"}
    measured = disfw.Events.from_awkward(array, "27.6x920", mapped | {"twice": "2 * 'a/b'"}).measured
    expected = {"energy": [25, np.nan], "angle": [np.pi / 2, np.nan], "own": [7, 9], "ratio": [0.25, 0.25]}
    for name, values in (expected | {"twice": [14, 18]}).items():
        np.testing.assert_allclose(measured[name], values)
    for text, message in [("a / c", "formula 'a / c': unknown column 'c'"), ("2", "must read a column")]:
        with pytest.raises(disfw.InputError, match=message):
            disfw.Events.from_awkward(array, "27.6x920", {"v": text})
    with pytest.raises(disfw.InputError, match=r"write it as t\[0\]"):
        disfw.Events.from_awkward(array, "27.6x920", {"v": "2 * t"}).measured["v"]
