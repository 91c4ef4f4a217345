"""Running checks. Each is a function that raises an InputError with the cause and the remedy."""

from collections.abc import Callable, Mapping

from ...config.analysis import ACCEPTABLE
from ...model.errors import InputError
from ..sums.run import Finding
from ..sums.weighting import Weighting

Check = Callable[[Weighting], None]


def findings_of(weighting: Weighting, checks: Mapping[str, Check]) -> list[Finding]:
    """What some checks find, in their order. They stop at an exact one that fails, as the rest need it."""
    findings = []
    for name, check in checks.items():
        try:
            check(weighting)
        except InputError as error:
            findings.append(Finding(name, str(error)))
            if name not in ACCEPTABLE:
                break
    return findings
