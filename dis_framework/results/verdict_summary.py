"""The verdict on data against simulation, in a line and in a table."""

from collections.abc import Sequence

from ..measure.agreement import SIGNIFICANT
from .sums.run import RunRecord, Test

LEAST_P_VALUE = 1e-9  # no χ² is to be trusted further into its tail
MOST_NAMED = 3  # tests in one line or row
PLURALS = {"inputs": "inputs", "methods": "pairs of methods"}
HEADER = ["test", "p-value", "effect [errors]", "where", "outcome"]


def _differing(run: RunRecord) -> list[Test]:
    """The significant tests, the gravest first."""
    tests = [test for test in run.verdict if test.stops or test.p_value < SIGNIFICANT]
    return sorted(tests, key=lambda test: (not test.stops, -test.effect))


def _subjects(tests: Sequence[Test]) -> str:
    named = ", ".join(test.subject for test in tests[:MOST_NAMED])
    return f"{named} and {len(tests) - MOST_NAMED} more" if len(tests) > MOST_NAMED else named


def verdict_statements(run: RunRecord) -> list[str]:
    """One line for a run with data."""
    if not run.analysis.named("data"):
        return []
    if not run.verdict:
        return ["Data against simulation: not tested, as the events are too few or the result is too old."]
    differing = _differing(run)
    failed = [test for test in differing if test.stops]
    count = len(run.verdict)
    if not differing:
        line = f"no significant difference in {count} {'test' if count == 1 else 'tests'}"
    elif failed and not failed[0].where:
        line = f"they differ in {_subjects(failed)}"
    elif failed:
        line = f"they differ in {_subjects(failed)}, by up to {failed[0].effect:.1f} errors of a reported bin"
    elif differing[0].where:
        line = (
            f"they differ significantly in {_subjects(differing)}, but too little to matter: "
            f"no reported bin would move by more than {differing[0].effect:.1f} errors"
        )
    else:
        line = f"they differ significantly in {_subjects(differing)}, with no binned result to judge that by"
    return [f"Data against simulation: {line}."]


def _p_value(test: Test) -> str:
    return f"< {LEAST_P_VALUE:g}" if test.p_value < LEAST_P_VALUE else f"{test.p_value:.2g}"


def _outcome(run: RunRecord, test: Test) -> str:
    if test.stops:
        return "differs; accepted" if test.check in run.analysis.accept else "stops the run"
    return "too small to matter" if test.where else "differs; effect unknown"


def verdict_rows(run: RunRecord) -> list[list[str]]:
    """A row for each significant test, and one for all others of a check, with their least p-value."""
    differing, rows = _differing(run), []
    for test in differing:
        effect = [f"{test.effect:.1f}", test.where] if test.where else ["–", "–"]
        rows.append([test.subject, _p_value(test), *effect, _outcome(run, test)])
    for check in dict.fromkeys(test.check for test in run.verdict):
        agreeing = [test for test in run.verdict if test.check == check and test not in differing]
        if not agreeing:
            continue
        least = min(agreeing, key=lambda test: test.p_value)
        other = "other " if any(test.check == check for test in differing) else ""
        if len(agreeing) == 1:
            rows.append([least.subject, _p_value(least), "–", "–", "agrees"])
        else:
            subject = f"{len(agreeing)} {other}{PLURALS.get(check, check)}"
            p_value = f"≥ {_p_value(least)}" if least.p_value < 1 else "1"
            rows.append([subject, p_value, "–", "–", "agree"])
    return rows
