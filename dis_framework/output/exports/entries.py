"""What a publication holds: each spectrum with its description."""

from collections.abc import Mapping
from typing import NamedTuple

from ...config.modulations import file_name
from ...measure.spectra.spectrum import Spectrum, by_name
from ...model.errors import InputError
from ...plugin.registry import name_of
from ...results import summary
from ...results.beside import defined
from ...results.outcome import Best
from ...results.result import Result
from ...results.spin_summary import describe_amplitude


class Entry(NamedTuple):
    """A spectrum to publish."""

    name: str
    spectrum: Spectrum
    description: str
    counted: str = "event"


def entries_of(result: Result | Mapping[str, Spectrum], method: str | None) -> list[Entry]:
    """The spectra of one method, or those that were given by name. Only what is published is unfolded."""
    if not isinstance(result, Result):
        return [Entry(name, each, f"{each.name or name}: {each.title}.") for name, each in by_name(result)]
    result.require_passed()
    analysis = result.analysis
    entries = []
    for name, label in result.chosen(method):
        outcome = result[name, label]
        per = analysis.measurements[name].per
        counted = name_of(analysis.collections[per].kind) if per in analysis.collections else per
        how = _how(result, name, label)
        description = f"{summary.describe(result, name, outcome.spectrum)} {how}"
        entries.append(Entry(name, defined(outcome.spectrum), description, counted))
        for key, each in outcome.spin_spectra.items():
            words = f"{summary.describe(result, name, each)} {describe_amplitude(result, name, each)} {how}"
            entries.append(Entry(f"{name}-{file_name(key)}", each, words, counted))
    for name in result.chosen_unbinned(method):
        together = summary.describe_unbinned(result, name)
        for label, spectrum in result.unbinned[name].spectra.items():
            axes = ", ".join(quantity.label for quantity in spectrum.binning.quantities)
            description = f"{summary.QUANTITIES[spectrum.quantity]} in {axes}. From {together}"
            entries.append(Entry(f"{name}-{label}", spectrum, description))
    if not entries:
        raise InputError("the result has no measurement with a bin to report")
    return entries


def _how(result: Result, name: str, label: str) -> str:
    if label in result.analysis.generated:
        return f"Generated events: {label}."
    outcome = result[name, label]
    methods = dict.fromkeys(outcome.methods if isinstance(outcome, Best) else [label])
    how = "Each bin is by the most precise of the methods" if len(methods) > 1 else "Kinematic method:"
    return f"{how} {', '.join(methods)}."


def preface(result: Result | Mapping[str, Spectrum], method: str | None) -> str:
    """What a reader must know of all the entries."""
    if not isinstance(result, Result):
        return ", ".join(result)
    analysis, shown = result.analysis, result.chosen(method)
    included = {*dict(shown), *result.chosen_unbinned(method)}
    lines = [f"{analysis.title}.", *summary.statements(result), *summary.cautions(result, shown)]
    lines += [f"The measurement {n} is not included." for n in analysis.all_measurements if n not in included]
    return " ".join(lines)


def accepted_remark(spectrum: Spectrum) -> str:
    """A sentence to follow a description, or "" if no finding was accepted."""
    names = ", ".join(sorted(spectrum.accepted))
    return f" Checks failed, and their findings were accepted: {names}." * bool(names)
