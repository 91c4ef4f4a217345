"""What stands between the measured columns and the first layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from dis_framework import Beams, Floats, Mask

from .features import REQUIRED, Columns, Features
from .presets import PRESETS


def present(column: Floats) -> Mask:
    return np.abs(column) < np.inf


def complete(columns: Columns) -> Mask:
    """Events with a lepton and hadrons. Without hadrons x and y would be the simulation's own average."""
    energy, theta, sigma, pt = (columns[name] for name in REQUIRED)
    return present(energy + theta + sigma + pt) & (np.abs(sigma) + np.abs(pt) > 0)


@dataclass(frozen=True)
class Encoding:
    """A preset's features. A missing value is replaced by a typical one, and the network is told so."""

    preset: str
    beams: Beams
    typical: Mapping[str, float]  # for every column, in the order of the inputs
    gappy: tuple[str, ...]  # the columns that some training events lacked

    @classmethod
    def of(cls, preset: str, beams: Beams, columns: Columns) -> Self:
        known = {name: column[present(column)] for name, column in columns.items()}
        typical = {name: float(np.median(values)) for name, values in known.items() if len(values)}
        gappy = tuple(name for name in typical if len(known[name]) < len(columns[name]))
        return cls(preset, beams, typical, gappy)

    def __call__(self, columns: Columns) -> Features:
        has = {name: present(columns[name]) for name in self.typical}
        filled = {name: np.where(has[name], columns[name], value) for name, value in self.typical.items()}
        features, estimates = PRESETS[self.preset].features(filled, self.beams)
        return features + [np.where(has[name], 1.0, 0.0) for name in self.gappy], estimates
