"""Identification from a look-up table in ePIC's format."""

import gzip
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dis_framework import Floats, InputError, Integers, Mask
from dis_framework.model.arrays import Keys
from dis_framework.model.errors import about
from dis_framework.model.randomness import uniform
from dis_framework.model.species import KINDS
from dis_framework.support.files import with_home

from ...particles.frame import angles
from ...particles.lists import ELECTRON, magnitude
from .description import TableFile

CALLED = (ELECTRON, *KINDS)  # the order of the probabilities
ROW = "the PDG code, charge, p, θ, φ and the probabilities of e (which may be left out), π, K and p"
MAX_BYTES = 2**29  # of text
MAX_CELLS = 20_000_000
ROUNDING = 0.03  # by which four probabilities of two digits may exceed one


@dataclass(frozen=True, eq=False)
class LookupTable:
    """The chances of each answer, by true kind and charge and by measured momentum and direction."""

    edges: tuple[Floats, Floats, Floats]  # of p, θ and φ, in GeV and radians
    cumulative: NDArray[np.float32]  # of shape (true kinds, 2 charges, p, θ, φ, answers)

    def __call__(self, pdg: Integers, charge: Floats, momentum: Floats, keys: Keys) -> Integers:
        theta, phi = angles(momentum)
        first, last = self.edges[2][[0, -1]]
        phi = first + (phi - first) % (last - first)  # a table of one sector repeats around the beam
        bins, inside = _bins_of(self.edges, (magnitude(momentum), theta, phi))
        rows = np.flatnonzero(inside & np.isin(np.abs(pdg), CALLED))
        kind, is_positive = np.searchsorted(CALLED, np.abs(pdg[rows])), 1 * (charge[rows] > 0)
        chances = self.cumulative[kind, is_positive, *bins[:, rows]]
        called = np.zeros(len(pdg), dtype=np.int64)
        # What a row's probabilities lack of one is no answer.
        called[rows] = np.take([*CALLED, 0], (uniform(keys[rows], 0)[:, None] >= chances).sum(axis=1))
        return called


def _bins_of(edges: Sequence[Floats], values: Sequence[Floats]) -> tuple[Integers, Mask]:
    """The bins along each axis, and which points lie within all."""
    bins = np.array([np.digitize(along, own) - 1 for own, along in zip(edges, values, strict=True)])
    counts = np.array([[len(own) - 1] for own in edges])
    return bins, np.asarray(((bins >= 0) & (bins < counts)).all(axis=0))


def read_table(section: TableFile) -> LookupTable:
    with about(section.path):
        rows = _checked(_numbers(Path(with_home(section.path))))
        return _binned(rows, section)


def _numbers(path: Path) -> Floats:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = file.readlines(MAX_BYTES)
            if file.read(1):
                raise InputError(f"a table may hold {MAX_BYTES // 2**20} MiB of text at most")
    except UnicodeDecodeError:
        raise InputError(
            "is not UTF-8 text; save it as UTF-8, or end its name in .gz if it is packed"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from error
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file, which is refused below
            return np.loadtxt(lines, ndmin=2)
    except ValueError as error:
        reason = str(error).partition(";")[0].rstrip(".")
        raise InputError(f"{reason:.200}; a row holds, between spaces, {ROW}") from None


def _checked(rows: Floats) -> Floats:
    """The rows, with a column for the electron."""
    if rows.shape[1] not in (8, 9):
        raise InputError(f"it needs rows of 8 or 9 numbers: {ROW}")
    if rows.shape[1] == 8:
        rows = np.insert(rows, 5, 0, axis=1)
    chances = rows[:, 5:]
    faults = {
        "a number that is not finite": ~np.isfinite(rows).all(axis=1),
        f"a PDG code other than {', '.join(map(str, CALLED))}": ~np.isin(np.abs(rows[:, 0]), CALLED),
        "a charge other than ±1": np.abs(rows[:, 1]) != 1,
        "a negative probability": (chances < 0).any(axis=1),
        "probabilities that add up to more than 1": chances.sum(axis=1) > 1 + ROUNDING,
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise InputError(f"the row {_start(rows[is_faulty.argmax()])} has {fault}")
    return rows


def _start(row: Floats) -> str:
    return f"'{' '.join(f'{number:g}' for number in row[:5])} ...'"


def _edges(name: str, values: Floats, places: str) -> Floats:
    """Those that the rows imply. The outermost bins are as wide as the step to their neighbours."""
    values = np.unique(values)
    if len(values) < 2:
        raise InputError(f"all its rows have one {name}, so they imply no bin; give {name}_edges")
    padded: Floats = np.r_[2 * values[0] - values[1], values, 2 * values[-1] - values[-2]]
    return padded[1:] if places == "lower edges" else (padded[1:] + padded[:-1]) / 2


def _binned(rows: Floats, section: TableFile) -> LookupTable:
    p, theta, phi = rows[:, 2:5].T
    turn = 360 if section.angles == "degrees" else 2 * np.pi
    if theta.max() > 1.001 * turn / 2:
        raise InputError(
            f'θ goes up to {theta.max():g}, which is no polar angle in {section.angles}; see "angles"'
        )
    edges = (
        np.array(section.p_edges or _edges("p", p, section.places)),
        np.array(section.theta_edges or _edges("theta", theta, section.places)),
        _edges("phi", phi, section.places) if np.ptp(phi) else phi[0] + np.array([0, turn]),
    )
    shape = (len(CALLED), 2, *(len(each) - 1 for each in edges))
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise InputError(f"its values of p, θ and φ make a grid of more than {MAX_CELLS:,} cells")
    bins, inside = _bins_of(edges, (p, theta, phi))
    if not inside.any():
        raise InputError("none of its rows lies within p_edges and theta_edges")
    rows, bins = rows[inside], bins[:, inside]
    kind, is_positive = np.searchsorted(CALLED, np.abs(rows[:, 0])), 1 * (rows[:, 1] > 0)
    cells = np.ravel_multi_index((kind, is_positive, *bins), shape)
    if (is_shared := np.bincount(cells)[cells] > 1).any():
        raise InputError(f"the row {_start(rows[is_shared.argmax()])} shares its bin with another")

    cumulative = np.zeros((*shape, len(CALLED)), np.float32)  # it travels to every worker
    cumulative[kind, is_positive, *bins] = np.cumsum(rows[:, 5:], axis=1)
    for own in np.unique(kind):
        if len(charges := np.unique(is_positive[kind == own])) == 1:  # then it stands for both
            cumulative[own] = cumulative[own, charges[0]]
    radians = 2 * np.pi / turn
    return LookupTable((edges[0], edges[1] * radians, edges[2] * radians), cumulative)
