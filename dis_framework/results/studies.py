"""The tests of a measurement's unfolding on toys, for the report."""

from dataclasses import dataclass, replace

from ..measure import unfolding_studies as toy_studies
from ..measure.unfolding_studies import Bias, Closure, Coverage, ModelDependence
from ..model.errors import InputError
from .outcome import Outcome

COVERAGE_TRIALS = 10_000  # toys × bins, which give the mean coverage to half a percent
MAX_COVERAGE_BINS = 500  # where that leaves 20 toys


@dataclass(frozen=True)
class Studies:
    """Tests on toys with as many `events` as the data are worth. `failure` says what stopped them."""

    events: float
    closure: Closure | None = None
    bias: Bias | None = None
    coverage: Coverage | None = None
    model_dependence: ModelDependence | None = None
    failure: str = ""


def studies_of(outcome: Outcome, seed: int) -> Studies:
    """Closure and bias, coverage for few bins, and the model dependence if there is a second generator."""
    response, (values, variances) = outcome.response, outcome.measured
    off_diagonal = (
        outcome.unfolded.problem.compact_between(variances[response.rows]) if outcome.is_spread else None
    )
    variance = variances.sum() + (0 if off_diagonal is None else off_diagonal.sum())
    studies = Studies(events=max(values.sum() ** 2 / variance, 1.0))
    setup = outcome.unfolding.method, outcome.unfolding.options, studies.events, seed
    try:
        closure, bias = toy_studies.closure_and_bias(response, *setup)
        studies = replace(studies, closure=closure, bias=bias)
        if len(response.truth) <= MAX_COVERAGE_BINS:
            toys = min(COVERAGE_TRIALS // len(response.truth), 200)
            studies = replace(studies, coverage=toy_studies.coverage(response, *setup, toys=toys))
        if outcome.alternative is not None:
            dependence = toy_studies.model_dependence(response, outcome.alternative, *setup)
            studies = replace(studies, model_dependence=dependence)
    except InputError as error:
        return replace(studies, failure=str(error))
    return studies
