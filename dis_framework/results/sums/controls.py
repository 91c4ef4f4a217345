"""Control distributions: the data against the simulation and the backgrounds."""

from types import MappingProxyType
from typing import Any, NamedTuple

import hist
import numpy as np

from ...fill.output import lookup
from ...fill.slices import NOMINAL
from ...fill.sparse import SparseHist, memory_of
from ...measure.agreement.cells import weight_per_event
from ...measure.spectra.variations import shifts_and_sides
from ...methods.quantities import KINEMATIC
from ...model.arrays import Floats
from ...model.errors import unknown
from ...model.quantity import Quantity, standard_quantity
from ...plugin.systematic import Variation, side_labels
from .weighting import Weighting

# What every run with data fills, though it is no column.
OTHER_STANDARD = MappingProxyType(
    {
        "delta": Quantity("E − pz", "$E - p_z$", "GeV"),
        "pt_balance": Quantity("hadronic pT / lepton pT", "hadronic $p_T$ / lepton $p_T$"),
        "energy_balance": Quantity("lepton energy / that from the two angles"),
        "kinematic_peak": Quantity("lepton energy at the kinematic peak", unit="GeV"),
    }
)
FEWEST_EXPECTED = 5  # events of either sample, for a bin to stand alone in the χ²


class ChiSquare(NamedTuple):
    value: float
    bins: int


def _chi_square(data: Floats, predicted: Floats) -> ChiSquare:
    """Pearson's test that two histograms have one expectation. Each has rows of Σw and Σw²."""
    if min(data[0].sum(), predicted[0].sum()) <= 0:
        return ChiSquare(0.0, 0)
    data_weight, predicted_weight = weight_per_event(data), weight_per_event(predicted)
    both = data_weight + predicted_weight
    expected = (data[0] * predicted_weight + predicted[0] * data_weight) / both
    residuals, variances = data[0] - predicted[0], abs(expected) * both
    is_thin = expected < FEWEST_EXPECTED * np.maximum(data_weight, predicted_weight)
    residuals = np.append(residuals[~is_thin], residuals[is_thin].sum())
    variances = np.append(variances[~is_thin], variances[is_thin].sum())
    is_filled = variances > 0
    return ChiSquare(float(np.sum(residuals[is_filled] ** 2 / variances[is_filled])), int(is_filled.sum()))


def _sums(histogram: hist.Hist[Any]) -> Floats:
    return np.array([histogram.values(), histogram.variances()], dtype=np.float64)


class Control(NamedTuple):
    data: hist.Hist[Any]
    simulation: hist.Hist[Any]  # scaled to the data if it has no absolute scale
    backgrounds: dict[str, hist.Hist[Any]]
    band: Floats | None = None  # the systematic error of their sum, for the quantities that an analysis names

    @property
    def chi2(self) -> ChiSquare:
        """The data against the whole stack, with statistical errors only. Thin bins count as one."""
        predicted = np.sum([_sums(layer) for layer in (self.simulation, *self.backgrounds.values())], axis=0)
        return _chi_square(_sums(self.data), predicted)

    @property
    def is_empty(self) -> bool:
        """Whether no event lies on the axis."""
        return not (self.data.values().any() or self.simulation.values().any())


def controls(weighting: Weighting, method: str, without: str | None) -> dict[str, Control]:
    analysis = weighting.analysis
    cuts = analysis.cut_names(method)
    if without is not None and without not in cuts:
        raise unknown("cut", without, cuts)
    keys: dict[str, tuple[str, ...]] = {
        name: ("controls", method, "named", name) for name in analysis.controls
    }
    if without is None:
        filled = lookup(
            weighting.run.with_role("simulation")[0].sums, "controls", NOMINAL, method, "standard"
        )
        standard = {name: ("resolution", method, name, "migration") for name in KINEMATIC}
        columns = sorted(set(filled or ()) - OTHER_STANDARD.keys())
        names = [*(name for name in OTHER_STANDARD if name in (filled or ())), *columns]
        standard |= {name: ("controls", method, "standard", name) for name in names}
        keys |= {name: key for name, key in standard.items() if name not in keys}
    every = {name: _control(weighting, name, key, without) for name, key in keys.items()}
    return {name: control for name, control in every.items() if control is not None}


def _control(weighting: Weighting, name: str, key: tuple[str, ...], without: str | None) -> Control | None:
    analysis, named, method = weighting.analysis, name in weighting.analysis.controls, key[1]
    failed = 0 if without is None else 1 + analysis.cut_names(method).index(without)
    simulation, backgrounds = analysis.named("simulation"), analysis.named("background")

    def along(sums: SparseHist | None, failed: int = failed) -> Floats | None:
        if sums is not None and named:
            kept = np.isin(sums.index("failed"), (0, failed))
            sums = SparseHist(sums.axes, sums.cells[kept], sums.sums[:, kept])
        return None if sums is None else sums.along(sums.axes[0].name)

    observed = weighting.observed(*key)
    if observed is None or (data := along(observed)) is None:
        return None

    def predicted(label: str, variation: Variation) -> list[Floats] | None:
        """The signal, and then each background."""
        signal = variation.response or simulation
        parts = [along(weighting.summed(signal, *key, variation=label))]
        for sample in backgrounds:
            # Without its reversed cut, a background from data would be all the data.
            keeps_cut = without in analysis.samples[sample].selection
            parts.append(along(weighting.summed([sample], *key, variation=label), 0 if keeps_cut else failed))
        if len(layers := [part for part in parts if part is not None]) < len(parts):
            return None
        scales = np.array(
            [variation.luminosity, *(weighting.background_scale(b, label, variation) for b in backgrounds)]
        )
        absolute = weighting.is_absolute and weighting.run.records_of(signal)[0].cross_section is not None
        if not absolute and (total := layers[0][0].sum()):
            scales[0] = (data[0].sum() - scales[1:] @ [layer[0].sum() for layer in layers[1:]]) / total
        return [layer * [[scale], [scale**2]] for layer, scale in zip(layers, scales, strict=True)]

    if (layers := predicted(NOMINAL, Variation())) is None:
        return None
    band, nominal = None, np.sum(layers, axis=0)[0]
    if named and weighting.run.variations:
        varied = {
            systematic: [
                np.sum(predicted(label, side) or layers, axis=0)[0] * side.factor
                for label, side in side_labels(systematic, sides).items()
            ]
            for systematic, sides in weighting.run.variations.items()
        }
        shifts, _ = shifts_and_sides(nominal, varied)
        band = np.sqrt(sum(shift**2 for shift in shifts.values()))[1:-1]
    quantity = weighting.run.quantities.get(name) or standard_quantity(name)
    if not named:  # then a user's quantity of that name is not meant
        quantity = OTHER_STANDARD.get(name, quantity)
    axis = hist.axis.Variable(observed.axes[0].edges, name=name, label=quantity.titled)

    def histogram(sums: Floats) -> hist.Hist[Any]:
        made: hist.Hist[Any] = hist.Hist(axis, storage=hist.storage.Weight())
        memory_of(made)[:] = sums.T
        return made

    signal, *rest = map(histogram, layers)
    return Control(histogram(data), signal, dict(zip(backgrounds, rest, strict=True)), band)
