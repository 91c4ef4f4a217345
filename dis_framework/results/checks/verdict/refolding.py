"""Each result, folded back, against the data. It alone sees a fault that only hadrons or jets show.

The effect of a poor fit is the statistical error that would have to be added for χ²/ndf to be 1, as with the
Particle Data Group's scale factor. An unfolder that the user chose may fit less closely, and is not tested.
"""

from collections.abc import Iterator

from ....config.plugged import Unfolding
from ....config.unbinned import UnbinnedUnfolding
from ....measure.spectra.fitting import own_errors
from ....measure.spectra.spectrum import Spectrum
from ....model.arrays import Floats, quotient
from ...evaluated import EvaluatedRun
from ...outcome import POOR_FIT
from ...sums.run import Test
from .effects import Effect
from .tables import Tables


def of_refolding(tables: Tables) -> Iterator[Test]:
    """Does a binned result fit its data so poorly that this outweighs a bin's error?"""
    for each in tables.sensitivities:
        fit = each.outcome.unfolded.refolded
        p_value = 1.0 if fit.p_value is None else fit.p_value * len(tables.sensitivities)
        if p_value < POOR_FIT and each.outcome.unfolding == Unfolding():
            effect = each.largest(_unexplained(each.outcome.events, fit.chi2 / fit.ndf))
            test = _test(" by ".join(each.level), fit.chi2, fit.ndf, p_value, effect)
            yield test._replace(blames=(each.level,) if test.stops else ())


def of_unbinned_refolding(result: EvaluatedRun) -> Iterator[Test]:
    """The same for each unbinned result, by its `spectra`."""
    for name, outcome in result.unbinned.items():
        fit, is_default = outcome.refolded, result.analysis.unbinned[name].unfolding == UnbinnedUnfolding()
        if fit.p_value is not None and fit.p_value < POOR_FIT and is_default:
            effect = max(
                Effect(float(_unexplained(spectrum, fit.chi2 / fit.ndf).max()), f"{label} of {name}")
                for label, spectrum in outcome.spectra.items()
            )
            yield _test(name, fit.chi2, fit.ndf, fit.p_value, effect)


def _unexplained(spectrum: Spectrum, chi2_per_ndf: float) -> Floats:
    """The error that each bin lacks, over its total one."""
    return quotient(own_errors(spectrum) * (chi2_per_ndf - 1) ** 0.5, spectrum.errors)


def _test(what: str, chi2: float, ndf: float, p_value: float, effect: Effect) -> Test:
    detail = f"no true spectrum fits the data in {what} (χ²/ndf = {chi2:,.0f}/{ndf:.0f})"
    return Test("refolding", f"the fit of {what}", p_value, *effect, effect.errors > 1, detail)
