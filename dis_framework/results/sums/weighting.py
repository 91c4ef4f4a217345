"""Every scale on a run's sums: the luminosities, and the factors that are fitted in control regions."""

from collections.abc import Sequence
from functools import cached_property

from ...config.backgrounds import normalised
from ...fill.slices import MAIN, NOMINAL
from ...model.arrays import Floats
from ...plugin.systematic import Variation
from .normalisation import Normalisation, fit
from .run import SliceRecord
from .stitching import Stitching


class Weighting(Stitching):
    """Turns the raw sums of a run into expected or observed counts."""

    @cached_property
    def unfitted(self) -> Stitching:
        """The same sums, with every background as its cross section or its luminosity has it."""
        return Stitching(self.run)

    @cached_property
    def normalisation(self) -> Normalisation:
        """The nominal fit in the control regions."""
        return fit(self.unfitted, NOMINAL, Variation())

    def factors(self, samples: Sequence[str], part: int = MAIN) -> list[tuple[SliceRecord, Floats]]:
        """The slices of one process, each with the factor on its weights in each segment."""
        slices = self.unfitted.factors(samples, part)
        if part != MAIN or samples[0] not in normalised(self.analysis):  # pseudo-data are never fitted
            return slices
        return [(record, factors * self.normalisation.factors[samples[0]]) for record, factors in slices]

    def background_scale(self, name: str, label: str, variation: Variation) -> float:
        """The factor on a background's `summed` under a variation. In a control region it is fitted again."""
        if name not in normalised(self.analysis):
            return super().background_scale(name, label, variation)
        refitted = fit(self.unfitted, label, variation)
        # `scales` come on top, as the error of the step from the control region to the selection.
        return variation.scales.get(name, 1.0) * refitted.factors[name] / self.normalisation.factors[name]
