"""Unbinned measurements in words, for the terminal and the report."""

from .evaluated import EvaluatedRun
from .outcome import POOR_FIT

HEADER = [
    "measurement",
    "method",
    "unfolder",
    "data events",
    "χ²/ndf",
    "p",
    "weight spread",
    "effective events",
]


def unbinned_table(result: EvaluatedRun) -> tuple[str, list[str], list[list[str]]]:
    """Title, header and rows."""
    rows = []
    for name, outcome in result.unbinned.items():
        fit, weights = outcome.refolded, outcome.weight_summary
        test = ["–", "–"] if fit.p_value is None else [f"{fit.chi2:.0f}/{fit.ndf:.0f}", f"{fit.p_value:.2g}"]
        sizes = f"{weights.effective_events:,.0f} of {weights.effective_events_before:,.0f}"
        (method,), count = result.analysis.methods_of(name), f"{len(outcome.problem.data):,}"
        rows.append([name, method, outcome.method, count, *test, f"{weights.spread:.2f}", sizes])
    return "Unbinned unfolding", HEADER, rows


def unbinned_cautions(result: EvaluatedRun) -> list[str]:
    return [
        f"In {name}, the reweighted simulation does not describe the data (p = {p_value:.1g})."
        for name, outcome in result.unbinned.items()
        if (p_value := outcome.refolded.p_value) is not None and p_value < POOR_FIT
    ]
