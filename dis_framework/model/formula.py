"""Formulas: arithmetic on named arrays. The text is parsed and checked, and never run as Python."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats
from .errors import InputError, about, unknown

MAX_LENGTH = 2000  # characters
MAX_DEPTH = 100  # operations within each other; a + b + c has two
MAX_CHAIN = 50  # formulas defined through each other


def _where(condition: Floats, chosen: Floats, otherwise: Floats) -> Floats:
    """The value that is not taken may be absent."""
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, chosen, otherwise))


_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
# By name: the function, and its number of arguments.
FUNCTIONS: Mapping[str, tuple[Callable[..., Any], int]] = MappingProxyType(
    {name: (getattr(np, name), 1) for name in ("sqrt", "exp", "log", "log10", "abs", "sign", "floor")}
    | {name: (getattr(np, name), 1) for name in _TRIGONOMETRIC}
    | {f"a{name}": (getattr(np, f"arc{name}"), 1) for name in _TRIGONOMETRIC}
    | {"atan2": (np.arctan2, 2), "hypot": (np.hypot, 2), "mod": (np.mod, 2)}
    | {"min": (np.minimum, 2), "max": (np.maximum, 2), "where": (_where, 3)}
)
_OPERATORS: Mapping[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}
_REMEDIES: Mapping[type, str] = {
    ast.BitXor: "write a power as a**2, not with ^",
    ast.BitAnd: "write 'and' for &",
    ast.BitOr: "write 'or' for |",
    ast.Mod: "write mod(a, b) for a % b",
}


class _Operation(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple["_Term", ...]


_Term = _Operation | str | float  # a string is a name


@dataclass(frozen=True)
class Formula:
    """Arithmetic on named arrays, in double precision.

    It holds numbers, `pi`, names, `+ - * / **`, comparisons, `and`, `or`, `not` and the `FUNCTIONS`.
    A name may be `jb.y` or `theta[0]`, or any text in quotes. A comparison gives 1 or 0.
    An absent (NaN) input gives an absent value, unless `where` passes it over.

    Attributes:
        text: As it was written.
        names: Those that it reads, in order.

    Example:
        >>> from dis_framework.model.formula import Formula
        >>> Formula("hypot(px, py) / 1000")({"px": [3000, np.nan], "py": [4000, 0]}.__getitem__, 2)
        array([ 5., nan])
    """

    text: str
    names: tuple[str, ...] = field(init=False, compare=False, repr=False)
    _term: _Term = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        term = _term_of(self.text)
        object.__setattr__(self, "_term", term)
        object.__setattr__(self, "names", tuple(dict.fromkeys(_names_in(term))))

    def __call__(self, lookup: Callable[[str], ArrayLike], count: int) -> Floats:
        """Its `count` values. `lookup` gives those of a name."""
        with about(f"formula {self.text!r:.80}"):
            inputs = {name: np.asarray(lookup(name), dtype=np.float64) for name in self.names}
        with np.errstate(all="ignore"):
            return np.full(count, _value(self._term, inputs), dtype=np.float64)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text,)


def is_formula(text: str) -> bool:
    """Whether a text that names nothing is meant as a formula, and is not a misspelt name."""
    is_words = re.fullmatch(r"[^\W\d][\w.\[\] ]*", text)
    return not is_words or not {"and", "or", "not"}.isdisjoint(text.split())


def inputs_of(names: Iterable[str], formulas: Mapping[str, Formula]) -> set[str]:
    """The names, with each one that has a formula replaced by all that it reads in the end."""
    seen, waiting = set(), list(names)
    while waiting:
        name = waiting.pop()
        if name in formulas and name not in seen:
            waiting += formulas[name].names
        seen.add(name)
    return seen - formulas.keys()


def check_definitions(formulas: Mapping[str, Formula]) -> None:
    """Refuse formulas that are defined in a circle, or in too long a chain. `jb.a` needs `a` as well."""
    needs = {
        name: [bare for read in formula.names if (bare := read.rpartition(".")[2]) in formulas]
        for name, formula in formulas.items()
    }
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise InputError(f"formulas are defined in a circle: {' → '.join(reversed(error.args[1]))}") from None
    chain: dict[str, int] = {}
    for name in order:
        chain[name] = 1 + max((chain[needed] for needed in needs[name]), default=0)
        if chain[name] > MAX_CHAIN:
            raise InputError(f"{name} ends a chain of more than {MAX_CHAIN} formulas; write some as one")


@lru_cache(maxsize=1024)  # a formula that is written in place is read again for every batch
def _term_of(text: str) -> _Term:
    with about(f"formula {text!r:.80}"):
        return _as_term(_parsed(text), 0)


def _parsed(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise InputError(f"it may have {MAX_LENGTH:,} characters at most; give its parts names of their own")
    if "#" in re.sub("'[^']*'|\"[^\"]*\"", "", text):  # Python would pass over the rest in silence
        raise InputError("it can hold no comment")
    try:
        return ast.parse(" ".join(text.splitlines()).strip(), mode="eval").body
    except (SyntaxError, ValueError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise InputError(f"it cannot be read ({reason}); write it as in 2 * sqrt(q2) / x**2") from None
    except (RecursionError, MemoryError):  # the parser's own limits
        raise _too_deep() from None


def _too_deep() -> InputError:
    return InputError(f"it may be {MAX_DEPTH} operations deep at most; give its parts names of their own")


def _as_term(node: ast.expr, depth: int) -> _Term:
    """What a piece of Python's syntax means here. All that is not listed is refused."""
    if depth > MAX_DEPTH:
        raise _too_deep()

    def applied(function: Callable[..., Any], *arguments: ast.expr) -> _Operation:
        return _Operation(function, tuple(_as_term(argument, depth + 1) for argument in arguments))

    match node:
        case ast.Constant(value=number) if type(number) in (int, float):
            return float(repr(number))  # a huge integer becomes infinite, as a huge float does
        case ast.Constant(value=str(name)):
            return name
        case ast.Name(id="pi"):
            return np.pi
        case ast.Name() | ast.Attribute() | ast.Subscript():
            return _name(node, depth)
        case ast.UnaryOp(op=operator, operand=operand):
            return applied(_operator(operator), operand)
        case ast.BinOp(left=left, op=operator, right=right):
            return applied(_operator(operator), left, right)
        case ast.BoolOp(op=operator, values=[first, *others]):
            rest = others[0] if len(others) == 1 else ast.BoolOp(operator, others)
            return applied(_operator(operator), first, rest)
        case ast.Compare(left=left, ops=operators, comparators=rights):
            return applied(partial(_compared, [_operator(each) for each in operators]), left, *rights)
        case ast.Call(func=ast.Name() | ast.Attribute() as called, args=arguments, keywords=[]):
            return applied(_function(_name(called, depth), len(arguments)), *arguments)
    raise InputError("it may hold only numbers, names, arithmetic, comparisons and functions such as sqrt(a)")


def _compared(comparisons: list[Callable[..., Any]], *sides: Floats) -> Any:
    """Whether all comparisons in a row hold, as in 0 < a < 1."""
    holds = np.True_
    for compare, (left, right) in zip(comparisons, pairwise(sides), strict=True):
        holds = holds & compare(left, right)
    return holds


def _name(node: ast.expr, depth: int) -> str:
    if depth > MAX_DEPTH:
        raise _too_deep()
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=ast.Name() | ast.Attribute() as owner, attr=name):
            return f"{_name(owner, depth + 1)}.{name}"
        case ast.Subscript(value=owner, slice=ast.Constant(value=index)) if type(index) is int:
            return f"{_name(owner, depth + 1)}[{index}]"
        case ast.Constant(value=str(name)):
            return name
    raise InputError("write a name as y, jb.y or theta[0], with an index of 0 or more at its end")


def _operator(operator: ast.AST) -> Callable[..., Any]:
    if type(operator) not in _OPERATORS:
        listing = "its operators may be + - * / ** < <= > >= == != and or not"
        raise InputError(_REMEDIES.get(type(operator), listing))
    return _OPERATORS[type(operator)]


def _function(name: str, given: int) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise unknown("function", name, FUNCTIONS)
    function, takes = FUNCTIONS[name]
    if given != takes:
        raise InputError(f"{name} takes {takes} argument{'s' * (takes > 1)}, not {given}")
    return function


def _names_in(term: _Term) -> list[str]:
    if isinstance(term, _Operation):
        return [name for argument in term.arguments for name in _names_in(argument)]
    return [term] if isinstance(term, str) else []


def _value(term: _Term, inputs: Mapping[str, Floats]) -> Floats | float:
    if not isinstance(term, _Operation):
        return inputs[term] if isinstance(term, str) else term
    arguments = [_value(argument, inputs) for argument in term.arguments]
    values = np.asarray(term.function(*arguments), dtype=np.float64)
    if term.function is not _where:
        for argument in arguments:  # NumPy gives a number for NaN > 0 and for NaN**0
            np.copyto(values, np.nan, where=np.isnan(argument))
    return values
