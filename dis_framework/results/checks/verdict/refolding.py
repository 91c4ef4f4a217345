"""Each result, folded back, against the data. It alone sees a fault that only hadrons or jets show."""

from collections.abc import Iterator

from ....config.plugged import Unfolding
from ....measure.spectra.fitting import own_errors
from ...outcome import POOR_FIT
from ...sums.run import Test
from .tables import Tables


def of_refolding(tables: Tables) -> Iterator[Test]:
    """Would the statistical errors have to grow by more than the total one, for χ²/ndf to be 1?

    That is the Particle Data Group's scale factor. A regularisation that the user chose may fit less closely.
    """
    for each in tables.sensitivities:
        (name, method), events, fit = each.level, each.outcome.events, each.outcome.unfolded.refolded
        p_value = 1.0 if fit.p_value is None else fit.p_value * len(tables.sensitivities)
        if p_value >= POOR_FIT or each.outcome.unfolding != Unfolding():
            continue
        effect = each.largest(own_errors(events) * (fit.chi2 / fit.ndf - 1) ** 0.5 / events.errors)
        stops, subject = effect.errors > 1, f"the fit of {name} by {method}"
        detail = f"no spectrum of {name} fits the data by {method} (χ²/ndf = {fit.chi2:,.0f}/{fit.ndf:.0f})"
        yield Test("refolding", subject, p_value, *effect, stops, detail, (each.level,) if stops else ())
