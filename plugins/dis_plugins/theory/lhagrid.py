"""The files of an LHAPDF6 set, read as leniently as LHAPDF reads them."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import yaml

from dis_framework import Floats, InputError

GLUON = 21
# As C reads them, so that they need no blank in between: CT14qed has 0.00000000e+000.00000000e+00.
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class Subgrid(NamedTuple):
    """Densities between two thresholds, on knots that rise strictly."""

    x: Floats
    q: Floats
    flavours: list[int]
    values: Floats  # x f(x), by [x, Q, flavour]

    def for_cubics(self) -> Self:
        """With the four knots in Q that a cubic needs. Between fewer, the densities are linear in log Q."""
        if len(self.q) >= 4:
            return self
        from scipy.interpolate import make_interp_spline  # slow to import, and few sets need it

        q = np.geomspace(self.q[0], self.q[-1], 7)
        return self._replace(
            q=q, values=make_interp_spline(np.log(self.q), self.values, 1, axis=1)(np.log(q))
        )

    def text(self) -> str:
        """As a block of the format, in its strictest form."""
        rows = self.x.tolist(), self.q.tolist(), self.flavours, *np.vstack(list(self.values)).tolist()
        return "".join(" ".join(map(str, row)) + "\n" for row in rows) + "---\n"

    def valence(self, quark: int) -> float:
        """The number of quarks less antiquarks of a flavour, at the lowest Q and within the grid."""
        densities = dict(zip(self.flavours, self.values[:, 0].T, strict=True))
        excess = densities.get(quark, 0 * self.x) - densities.get(-quark, 0 * self.x)
        return float(np.trapezoid(excess, np.log(self.x)))


def grid_of(info: Path, member: int) -> Path:
    return info.with_name(f"{info.stem}_{member:04d}.dat")


def read_facts(name: str, text: str) -> dict[str, Any]:
    """Those of an .info file, or of a grid's header."""
    try:
        facts = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(facts, dict):
        raise InputError(f"{name} does not start with lines of key: value")
    return facts


def given(facts: Mapping[str, Any], key: str) -> Any:
    if key not in facts:
        raise InputError(f"its .info file does not give {key}")
    return facts[key]


def read_grid(text: str) -> tuple[str, list[Subgrid]]:
    """The header, and the subgrids."""
    header, *blocks = re.split(r"^\s*?---\s*?$", re.sub(r"(?m)^ *#.*\n", "", text), flags=re.MULTILINE)
    if len(blocks) < 2 or blocks.pop().strip():
        raise InputError("it does not end in ---, so it is cut short")
    return header, [subgrid for block in blocks for subgrid in _subgrids(block)]


def _subgrids(block: str) -> Iterator[Subgrid]:
    lines = block.strip().splitlines()
    if len(lines) < 4 or NUMBER.sub("", block).strip():
        raise InputError("a block must hold its knots in x and Q, its flavours and then numbers alone")
    x, q, codes, values = (
        np.array(NUMBER.findall(part), dtype=float) for part in (*lines[:3], " ".join(lines[3:]))
    )
    if len(values) != len(x) * len(q) * len(codes):
        raise InputError(f"a block of {len(x)} × {len(q)} × {len(codes)} values has {len(values):,}")
    if (np.diff(x) < 0).any() or (np.diff(q) < 0).any():
        raise InputError("the knots in x and Q must rise")
    # The gluon may be given as 0, as 21 or as both.
    columns = {int(code) or GLUON: column for column, code in sorted(enumerate(codes), key=lambda c: c[1])}
    distinct = np.append(np.diff(x) > 0, True)
    values = values.reshape(len(x), len(q), -1)[distinct][..., list(columns.values())]
    # A knot in Q that stands twice is a threshold, across which nothing is interpolated.
    for knots in np.split(np.arange(len(q)), np.flatnonzero(np.diff(q) == 0) + 1):
        if len(knots) > 1:
            yield Subgrid(x[distinct], q[knots], list(columns), values[:, knots])
