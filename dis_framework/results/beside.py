"""A measurement beside its published table, generators and theories, each with a χ²."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..config.predictions import TRUTH_LABEL
from ..measure.spectra.comparison import Comparison, compare, predicted
from ..measure.spectra.spectrum import Spectrum
from ..model.arrays import Floats
from ..model.errors import InputError
from ..physics.theory import Prediction
from ..plugin.theories import theory
from .evaluated import EvaluatedRun
from .outcome import Spectra
from .published import Convention, convention_of
from .steps.cross_sections import conversion_of, cross_sections
from .sums.born_level import born_level_of, of_other_generator

MAX_CHI2_BINS = 2500  # it needs the whole covariance


@dataclass(frozen=True, eq=False)
class Beside:
    """Spectra of one measurement that can be drawn together.

    Attributes:
        spectra: By label. The first is what the others are compared with.
        comparisons: The χ² of each of the others, where it has a meaning.
        notes: What is left out, and why.
        tables: The labels that are published data.
        bands: The lower and the upper edge of each theory that has a PDF uncertainty. No χ² includes it.
    """

    spectra: Mapping[str, Spectrum]
    comparisons: Mapping[str, Comparison]
    notes: tuple[str, ...]
    tables: tuple[str, ...]
    bands: Mapping[str, list[Spectrum]]

    @property
    def reference(self) -> str:
        return next(iter(self.spectra))


def beside(result: EvaluatedRun, name: str) -> Beside:
    """See `Result.beside`."""
    analysis, leading = result.analysis, result.leading(name)
    convention = convention_of(analysis, name, result.quantities)
    own = comparable(result, name, leading)
    spectra, notes = {leading: own}, list[str]()
    for label in [TRUTH_LABEL] * (leading != TRUTH_LABEL) + list(analysis.beside):
        with _noting(notes, f"{label} is left out"):
            if label in analysis.generated:
                spectra[label] = _of_generator(result, name, label, own.quantity)
            else:
                spectra[label] = _of_theory(own, analysis.predictions[label].theory)
    if convention is not None:
        with _noting(notes, f"{convention.table.label} is left out"):
            spectra = _with_table(spectra, convention, is_reference=not analysis.methods)

    reference, *others = spectra
    comparisons = {}
    for label in () if analysis.projection and analysis.methods else others:  # which has no fluctuation
        if spectra[label].data_set and spectra[label].data_set == spectra[reference].data_set:
            continue  # the same events with other weights
        with _noting(notes, f"{label} has no χ²"):
            comparisons[label] = _compared(spectra[reference], spectra[label])
    for label in (label for label in comparisons if label in analysis.generated):
        if empty := np.count_nonzero(spectra[label].errors == 0):
            notes.append(f"{label} has no entry in {empty} of the bins, so its χ² lacks their errors.")
    tables = () if convention is None else (convention.table.label,)
    theories = {
        label: theory(each.theory)
        for label, each in analysis.predictions.items()
        if each.theory and label in spectra
    }
    applied = convention if convention and convention.table.label in spectra else None
    bands = {
        label: _edges(own, spectra[label], each, applied) for label, each in theories.items() if each.has_band
    }
    return Beside(spectra, comparisons, tuple(notes), tables, bands)


@contextmanager
def _noting(notes: list[str], text: str) -> Iterator[None]:
    """One prediction that does not fit, as a theory for hadrons, must not cost the others or the result."""
    try:
        yield
    except InputError as error:
        notes.append(f"{text}: {error}.")


def comparable(result: EvaluatedRun, name: str, label: str) -> Spectrum:
    """The most fully corrected spectrum. Beside a table it is one in bins, which σ_r is not."""
    spectra: list[Spectrum] = result[name, label].spectra
    has_table = result.analysis.measurements[name].published is not None
    return spectra[-2] if has_table and spectra[-1].quantity == "reduced" else spectra[-1]


def _with_table(
    ours: Mapping[str, Spectrum], convention: Convention, is_reference: bool
) -> dict[str, Spectrum]:
    """All spectra in the bins that the first shares with a published table, and that table."""
    first = convention.like_table(next(iter(ours.values())))
    spectra = {label: convention.like_table(each.matching(first)) for label, each in ours.items()}
    table = {convention.table.label: convention.like_ours(first)}
    return table | spectra if is_reference else spectra | table


def _of_generator(result: EvaluatedRun, name: str, label: str, quantity: str) -> Spectrum:
    """A generator's truth, corrected as far as the result is."""
    truth: Spectra = result[name, label]
    if quantity == "events":
        raise InputError("it needs the result as a cross section, and so a luminosity or a cross_section")
    if quantity != "multiplicity" and truth.differential is None:
        raise InputError("its events give no cross section; state cross_section in the sample")
    if quantity not in ("born", "reduced"):
        return next(each for each in truth.spectra if each.quantity == quantity)
    task = result.task(name)
    conditions, conversion = replace(task.conditions, is_projection=False), task.conversion
    level = born_level_of(result.weighting, name, conditions)
    if (own := of_other_generator(result, level, result.analysis.generated[label].samples)) is not level:
        conversion = conversion_of(conversion.binning, conversion.points, conditions, own)
    spectrum: Spectrum = getattr(cross_sections(truth.events, conversion, conditions), quantity)
    return spectrum


def _of_theory(like: Spectrum, model: Any) -> Spectrum:
    """A theory's Born level in the same rows, with no errors."""
    as_born = replace(like, quantity="born") if like.quantity == "differential" else like
    values = predicted(as_born, theory(model))
    exact: dict[str, Any] = {"covariances": {}, "apart": {}, "shifts": {}, "sides": {}, "shift_noise": {}}
    like = replace(like, simulated=frozenset({"theory"}))
    return replace(like, values=values, truth=None, data_set="", luminosities={}, **exact)


def _edges(
    like: Spectrum, shown: Spectrum, prediction: Prediction, convention: Convention | None
) -> list[Spectrum]:
    """The edges of a theory's band. Beside a table of shapes, each member is normalised on its own."""

    def values(member: Prediction) -> Floats:
        line = _of_theory(like, member)
        return (convention.like_table(line.matching(shown)) if convention else line).values

    return [replace(shown, values=edge) for edge in prediction.band(values).edges]


def _compared(reference: Spectrum, other: Spectrum) -> Comparison:
    """The χ² in the rows that both have."""
    if len(reference.values) > MAX_CHI2_BINS:
        raise InputError(f"it has over {MAX_CHI2_BINS:,} bins")
    reference, other = defined(reference), defined(other)
    reference, other = reference.matching(other), other.matching(reference)
    return compare(reference, other if other.errors.any() else other.values)


def defined(spectrum: Spectrum) -> Spectrum:
    """The rows that have a value."""
    if not (is_finite := np.isfinite(spectrum.values)).any():
        raise InputError("no bin has a value")
    return spectrum if is_finite.all() else spectrum.select(is_finite)
