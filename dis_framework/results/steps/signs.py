"""Part of step 3: entries of positive and negative weight are unfolded apart, and here subtracted."""

from typing import NamedTuple

import numpy as np

from ...measure.spectra.covariances import diagonal, picking
from ...model.arrays import Integers
from ...model.errors import InputError
from ...model.matrices import Matrix
from ..sums.signs import NEGATIVE
from .inputs import Setup

MAX_SIMULATED_SHARE = 0.05  # of a bin, that a sign with too few entries may take from the simulation


class SignedSum(NamedTuple):
    """The linear map from the unknowns to a measurement's own bins."""

    bins: Integers  # those that can be had, numbered from 0
    matrix: Matrix  # of shape (those bins, regular unknowns)


def signed_sum(setup: Setup) -> SignedSum:
    """The map that subtracts the negative entries. Without any, it takes each unknown as it is."""
    truth, is_unknown = setup.layout.truth, setup.layout.unknowns
    unknowns = np.flatnonzero(is_unknown)
    if NEGATIVE not in truth.names:
        return SignedSum(unknowns, diagonal(np.ones(len(unknowns))))
    cells = setup.sums.simulation.signal
    generated = np.bincount(cells.column, cells.sums[0] * cells.inside, len(truth) + 3)[1:-2]
    unfolded = (generated * is_unknown).reshape(2, -1).sum(axis=0)
    lacking_positive, lacking_negative = (generated * ~is_unknown).reshape(2, -1)
    is_whole = (unfolded > 0) & (lacking_positive + lacking_negative <= MAX_SIMULATED_SHARE * unfolded)
    if not is_whole.any():
        raise InputError("no bin has enough simulated entries with each sign of the weight")

    is_negative, own_bin = np.divmod(unknowns, len(unfolded))
    follows = (lacking_positive - lacking_negative)[own_bin] / unfolded[own_bin]
    matrix = picking(own_bin, len(unfolded)).T @ diagonal(1 - 2 * is_negative + follows)
    return SignedSum(np.flatnonzero(is_whole), matrix.tocsr()[is_whole])
