"""What a publication holds: each spectrum with its description."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...config.modulations import file_name
from ...measure.spectra.spectrum import Spectrum, by_name
from ...model.errors import InputError
from ...plugin.registry import name_of
from ...results import summary
from ...results.beside import defined
from ...results.outcome import Best
from ...results.result import Result
from ...results.spin_summary import describe_amplitude
from ..digits import significant
from ..number_tables import plain_title


class Entry(NamedTuple):
    """A spectrum to publish."""

    name: str
    spectrum: Spectrum
    description: str
    counted: str = "event"


def entries_of(result: Result | Mapping[str, Spectrum], method: str | None) -> list[Entry]:
    """The spectra of one method, or those that were given by name. Each says if it is no measurement."""
    if isinstance(result, Result):
        entries, luminosity = (
            _of_result(result, method),
            result.luminosity if result.analysis.methods else None,
        )
    else:
        entries, luminosity = (
            [Entry(name, each, _described(name, each)) for name, each in by_name(result)],
            None,
        )
    return [
        entry._replace(description=" ".join([entry.description, *_origin(entry.spectrum, luminosity)]))
        for entry in entries
    ]


def _described(name: str, spectrum: Spectrum) -> str:
    """What a spectrum knows of itself."""
    text = f"{spectrum.name or name}: the {plain_title(spectrum)}"
    if axes := [quantity.label for quantity in spectrum.binning.quantities]:
        text += f" in {', '.join(axes)}"
    unlimited = (0, np.inf), (-np.inf, np.inf)
    if limits := {axis: ends for axis, ends in spectrum.phase_space.items() if ends not in unlimited}:
        text += f", for {summary.limits_text(limits, spectrum.binning.quantity)}"
    return " ".join([f"{text}.", *spectrum.notes])


def _origin(spectrum: Spectrum, luminosity: float | None) -> Iterator[str]:
    if spectrum.beams:
        yield f"Beams: {spectrum.beams}."
    if luminosity is not None:
        yield f"Luminosity: {significant(luminosity, 5)} pb⁻¹."
    if spectrum.simulated:
        yield f"{' and '.join(sorted(spectrum.simulated)).capitalize()}, not a measurement."


def _of_result(result: Result, method: str | None) -> list[Entry]:
    """Only what is published is unfolded. A measurement's asymmetries come before its spectrum."""
    result.require_passed()
    analysis = result.analysis
    entries = []
    for name, label in result.chosen(method):
        outcome = result[name, label]
        per = analysis.measurements[name].per
        counted = name_of(analysis.collections[per].kind) if per in analysis.collections else per
        how = _how(result, name, label)
        for key, each in outcome.spin_spectra.items():
            words = f"{summary.describe(result, name, each)} {describe_amplitude(result, name, each)} {how}"
            entries.append(Entry(f"{name}-{file_name(key)}", each, words, counted))
        description = f"{summary.describe(result, name, outcome.spectrum)} {how}"
        entries.append(Entry(name, defined(outcome.spectrum), description, counted))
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
