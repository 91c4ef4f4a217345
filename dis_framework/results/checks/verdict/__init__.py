"""Statistical: the simulation describes the data well enough for the errors that are published.

With enough events everything disagrees. So a disagreement stops the publication only if it is significant,
given the declared systematics, and would also move a reported bin by more than its error.
"""

from dataclasses import replace
from typing import TypeVar

from ....config.corrections import modes_of
from ...calibration import MISFIT_REMEDY
from ...evaluated import EvaluatedRun
from ...sums.run import Finding, Test
from .balances import of_balances
from .inputs import BALANCE_LABELS, of_inputs
from .methods import of_methods
from .refolding import of_refolding, of_unbinned_refolding
from .tables import Tables

REMEDIES = {
    "balances": "set calibrate = true, or give corrections or larger systematics",
    "inputs": "if the data were stored with a cut or have a dead region, cut it away in the selection too; "
    "else give corrections, or simulate what is missing",
    "methods": "look at the control plots, and calibrate or add the systematic that is missing",
    "refolding": "look at the measured bins in the control plots, and correct the simulation, add the "
    "systematic or the background that is missing, or split the bins in which the data's shape differs",
}
MISFIT = "the calibration"  # the subject of the one test that needs no effect to stop
UNJUDGED = "With no binned measurement, its effect cannot be judged; add one in the same quantities"

Run = TypeVar("Run", bound=EvaluatedRun)


def verdict(result: EvaluatedRun) -> tuple[list[Test], list[Finding]]:
    """Every test of the data against the simulation, and a finding for each check that stops."""
    if not result.analysis.named("data"):
        return [], []
    tables = Tables(result)
    tests = list(of_balances(tables))
    # If the curves that the balances ask for stop the run, they are too large to be taken out of those again.
    explained = BALANCE_LABELS if any(test.stops for test in tests) else ()
    tests += of_inputs(tables, explained)
    tests += of_methods(result, {level for test in tests for level in test.blames})
    if (calibration := result.calibration) is not None and calibration.fits_poorly:
        tests.append(Test("balances", MISFIT, calibration.p_value, stops=True, detail=calibration.misfit))
    if not any(test.stops for test in tests):  # which would explain a poor fit
        tests += of_refolding(tables)

    remedies = dict(REMEDIES)
    if modes_of(result.analysis.corrections):
        remedies["balances"] = MISFIT_REMEDY
    elif explained:
        remedies["inputs"] = f"calibrate first, as scales show here too. Then, {REMEDIES['inputs']}"
    return tests, _findings(tests, remedies)


def with_unbinned_judged(result: Run) -> Run:
    """The run with the tests that had to wait for its unbinned fits, unless a stop explains a poor one."""
    is_tested = result.analysis.named("data") and not any(test.stops for test in result.verdict)
    if not (tests := list(of_unbinned_refolding(result)) if is_tested else []):
        return result
    findings = [*result.findings, *_findings(tests, REMEDIES)]
    return replace(result, verdict=[*result.verdict, *tests], findings=findings, stored_fits=result.fits())


def _findings(tests: list[Test], remedies: dict[str, str]) -> list[Finding]:
    findings = []
    for check, remedy in remedies.items():
        if failed := [test for test in tests if test.check == check and test.stops]:
            findings.append(Finding(check, f"{_described(failed)}. Remedy: {remedy}"))
    return findings


def _described(failed: list[Test]) -> str:
    """The first of one check's gravest tests, and its effect. The lepton's inputs come first."""
    largest = max(test.effect for test in failed)
    worst = next(test for test in failed if test.effect >= 0.8 * largest)
    others = [test for test in failed if test is not worst]
    also = f" (also failing: {', '.join(test.subject for test in others)})" if others else ""
    if worst.where:
        return f"{worst.detail}{also}. That would move {worst.where} by {worst.effect:.1f} errors"
    return f"{worst.detail}{also}" + f". {UNJUDGED}" * (worst.subject != MISFIT)
