"""From a generator's true sums to its spectra. With nothing to unfold, the counts are the sums themselves."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, hstack

from ..config.predictions import TRUTH_LABEL
from ..measure.spectra.covariances import Covariances, picking
from ..measure.spectra.cross_section import differential
from ..measure.spectra.entry_covariance import EntrySource, Term
from ..measure.spectra.spectrum import STATISTICAL, Spectrum
from ..model.errors import InputError
from .outcome import Spectra
from .steps.choice import report_tests
from .steps.ratios import multiplicity
from .sums.conditions import conditions_of
from .sums.measurement import true_means
from .sums.truth import Generated
from .tasks import bin_points, weight_of


def truth_of(generated: Generated, name: str, label: str) -> Spectra:
    """One measurement as a generator predicts it, with the statistical errors of its events."""
    weighting = generated.weighting
    settings, counts = weighting.analysis.measurements[name], _counts(generated, name, label)
    if tests := list(report_tests(counts.binning, settings.report_limits).values()):
        if not (reported := np.all(tests, axis=0)).any():
            raise InputError(f"measurement {name}: no bin lies within the limits under report")
        counts = counts.select(reported)

    cross_section = ratio = None
    records = weighting.run.records_of(generated.samples)
    if weighting.luminosity is not None and all(record.cross_section for record in records):
        cross_section = differential(counts, weighting.luminosity)
    notes = []
    if settings.per_event is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = multiplicity(counts, _counts(generated, settings.per_event, label))
        if len(undefined := np.flatnonzero(np.isnan(ratio.values))):
            notes.append(ratio.binning.note("NaN, as there is no event to divide by", undefined + 1))
    return Spectra(counts, cross_section, None, None, tuple(notes), multiplicity=ratio)


def _counts(generated: Generated, name: str, label: str) -> Spectrum:
    weighting = generated.weighting
    run, settings = weighting.run, weighting.analysis.measurements[name]
    conditions, binning = conditions_of(weighting, name), settings.labelled_bins(run.quantities)

    # Each sign of an entry's weight has its own places, with the flow and one for "none" around the bins.
    regular = picking(np.arange(len(binning)) + 1, len(binning) + 3)
    signed = csr_array(hstack([regular, -regular][: settings.signs]))
    source = EntrySource(STATISTICAL, generated.products, [Term(name, signed)])
    weight, unit = weight_of(run.quantities, settings)
    counts = Spectrum(
        quantity="events",
        unit=unit,
        binning=binning,
        points=bin_points(run, name, conditions),
        values=signed @ generated.places(name)[0],
        covariances=Covariances.of_sources([source]),
        shifts={},
        simulation=np.full(len(binning), np.nan),
        truth=None,
        name=label,
        weight=weight,
        means=true_means(weighting, name) if label == TRUTH_LABEL else {},
    )
    data_set = " ".join([conditions.data_set, *generated.samples])
    own = replace(conditions, systematics={}, data_set=data_set, simulated=frozenset({"simulation"}))
    return own.attached_to(counts, settings.entry_cuts)
