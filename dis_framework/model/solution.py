"""What an unfolder may return in place of bare values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .arrays import Floats
from .problem import Problem


class Scan(NamedTuple):
    """The points visited in choosing tau, in rising order."""

    criterion: str
    tau: Floats
    chi2: Floats  # of the data term
    roughness: Floats  # |L (x − x₀)|²
    score: Floats | None = None  # the minimised quantity; the L-curve has none


@dataclass(frozen=True, eq=False)
class Solution:
    """The unknowns, and whatever derivatives the method knows. The framework finds the rest by toys."""

    values: Floats
    jacobian: Floats | None = None  # D = ∂values/∂measured
    # For a fit, M and z in ∂values[k]/∂matrix[i, j] = M[k, j] z[i] − D[k, i] values[j].
    stationary: tuple[Floats, Floats] | None = None
    # Or, for each column j in turn, ∂values/∂matrix[:, j] and ∂values/∂ln generated[j].
    column_slopes: Callable[[], Iterator[tuple[Floats, Floats]]] | None = None
    data_variances: Floats | None = None  # to propagate in place of the observed ones
    influence: Floats | None = None  # where it is not jacobian @ matrix
    # What the regularisation pulls towards. If given, the bias that this may cause joins the error.
    pulled_towards: Floats | None = None
    repeat: Callable[[Problem], Floats] | None = None  # a quick way to the values, regularisation frozen
    settings: Mapping[str, Any] = field(default_factory=dict)  # the options that freeze the regularisation
    tau: float | None = None
    scan: Scan | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
