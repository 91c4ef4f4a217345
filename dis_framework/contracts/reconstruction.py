"""The contract check for a reconstruction method."""

from typing import Any

import cloudpickle
import numpy as np

from ..inputs.simulation import simulate
from ..methods.reconstruction import reconstruct
from ..methods.training import train
from ..model.beams import Beams
from ..model.entries import Entries
from ..model.errors import InputError
from ..model.events import Events
from ..model.kinematics import Kinematics
from ..model.side import Side
from ..plugin.protocols import Learner
from ..plugin.registry import create

ODD_COUNTS = (0, 1, 3000, 0)  # of particles in an event
KICK = 0.4  # GeV: a particle's typical momentum across the jet


def check_reconstruction(method: Any, events: Events | None = None, **options: Any) -> None:
    """Raise InputError unless a method keeps the contract.

    Its x, y and Q² must be near the truth, each event's result must depend on that event alone, and it must
    survive pickling, empty chunks, blank events, and events with none, one or thousands of particles.

    Args:
        method: A name, a function or an object. One that learns is trained first.
        events: Your own, if the method needs more than the default ones have. Those are Gaussian-smeared
            HERA events with the hadrons as one jet of particles, whose order must not matter.
        **options: For a method given by name.

    Example:
        >>> disfw.check_reconstruction("isigma")
    """
    rng, made_here = np.random.default_rng(1), events is None
    if events is None:
        events = simulate(10_000, Beams(27.6, 920), q2_min=200, detector="zeus-gaussian", seed=1)
        events = events.with_columns(particles=_jets(events.measured, rng))
    built = create("reconstruction", method, options)
    if isinstance(built, Learner):
        built = train(events, built)
    found = reconstruct(events, built)
    _require(bool(found.valid.any()), "it reconstructs no event")
    if events.truth is not None:
        for name in ("x", "y", "q2"):
            ratio = float(np.nanmedian(getattr(found, name) / events.truth[name]))
            _require(0.5 < ratio < 2, f"its {name} is typically {ratio:.3g} times the true one")

    some = rng.permutation(len(events))[: len(events) // 3]
    _require(_same(reconstruct(events[some], built), found, some), "an event's result depends on the others")
    copy = cloudpickle.loads(cloudpickle.dumps(built))
    _require(_same(reconstruct(events, copy), found, slice(None)), "a worker's copy gives other results")
    _require(len(reconstruct(events[:0], built)) == 0, "it invents events for an empty chunk")
    blank = events[:3]
    columns: dict[str, Any] = {name: np.full(len(blank), np.nan) for name in events.measured}
    if (hadrons := events.measured.hadrons) is not None and hadrons.offsets[-1]:
        _check_odd_counts(events, hadrons, built)
        columns["particles"] = _picked(hadrons, np.zeros(len(blank), int), [])
        if made_here:
            rows = np.lexsort((rng.random(hadrons.offsets[-1]), hadrons.owner))
            shuffled = events.with_columns(
                particles=_picked(hadrons, hadrons.counts, rows), **events.measured
            )
            same = _same(reconstruct(shuffled, built), found, slice(None), tolerance=1e-4)
            _require(same, "an event's result depends on the order of its particles")
    valid = reconstruct(blank.with_columns(**columns), built).valid
    _require(not valid.any(), "it calls an event valid that is all NaN")


def _jets(measured: Side, rng: np.random.Generator) -> Entries:
    """Massless charged pions and photons that add up to each event's Σ and T."""
    sigma, pt, phi = (measured[name] for name in ("hfs_sigma", "hfs_pt", "hfs_phi"))
    jets = Entries.from_counts((1 + rng.poisson(6, measured.count)) * ((sigma > 0) & (pt > 0)), {})
    size = jets.offsets[-1]
    shares = rng.gamma(2, size=size)
    shares /= jets.spread(jets.sum(shares))
    px, py = (
        kicks + shares * jets.spread(total - jets.sum(kicks))
        for kicks, total in zip(rng.normal(0, KICK, (2, size)), pt * [np.cos(phi), np.sin(phi)], strict=True)
    )
    minus = shares * jets.spread(sigma)
    plus, charge = (px * px + py * py) / minus, rng.integers(-1, 2, size)
    kinds = {"charge": charge.astype(float), "pdg": np.where(charge == 0, 22, 211 * charge)}
    return jets.with_columns(px=px, py=py, pz=(plus - minus) / 2, energy=(plus + minus) / 2, **kinds)


def _picked(hadrons: Entries, counts: Any, rows: Any) -> Entries:
    return Entries.from_counts(counts, {name: column[rows] for name, column in hadrons.items()})


def _check_odd_counts(events: Events, hadrons: Entries, built: Any) -> None:
    rows = np.arange(sum(ODD_COUNTS)) % hadrons.offsets[-1]
    odd = events[np.arange(len(ODD_COUNTS)) % len(events)]
    odd = odd.with_columns(particles=_picked(hadrons, ODD_COUNTS, rows), **odd.measured)
    try:
        together = reconstruct(odd, built)
        alone = [reconstruct(odd[row : row + 1], built) for row in range(len(odd))]
    except Exception as error:
        raise InputError(
            f"the method breaks the contract: it fails on none, one or thousands of particles ({error!r})"
        ) from error
    same = (_same(found, together, slice(row, row + 1)) for row, found in enumerate(alone))
    _require(all(same), "the result for none, one or thousands of particles depends on the other events")


def _same(found: Kinematics, reference: Kinematics, which: Any, tolerance: float = 1e-12) -> bool:
    pairs: list[Any] = [(getattr(found, name), getattr(reference, name)) for name in ("x", "y", "q2")]
    pairs += [(found.extras.get(name, np.inf), column) for name, column in reference.extras.items()]
    return all(np.allclose(one, other[which], rtol=tolerance, atol=0, equal_nan=True) for one, other in pairs)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise InputError(f"the method breaks the contract: {otherwise}")
