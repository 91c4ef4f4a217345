"""A measurement's asymmetries in the report."""

from collections.abc import Iterator
from functools import partial

from ...config.modulations import file_name
from ...results.spin_summary import against_injected, describe_amplitude
from ...results.summary import agreement_text
from ...support.files import safe_name
from ..plots.spectrum import plot_spectrum
from .drawing import ReportFigure
from .figures import MARKS, Shown, matrix_figure


def asymmetry_figures(shown: Shown) -> Iterator[ReportFigure]:
    """Each amplitude, with what was injected as lines."""
    title, label = shown.title, shown.points_label
    for key, spectrum in shown.outcome.spin_spectra.items():
        name = f"{safe_name(shown.name)}-{file_name(key)}"
        caption = describe_amplitude(shown.result, shown.name, spectrum)
        if (fit := against_injected(shown.result, spectrum)) is not None:
            caption += f" Against the injected values: {agreement_text(fit)}."
        if spectrum.binning.ndim > 2 or (spectrum.binning.ndim == 2 and spectrum.binning.categories):
            yield matrix_figure(name, title, f"{caption} {MARKS}", spectrum, label)
        else:
            plot = partial(plot_spectrum, spectrum=spectrum, label=label)
            yield ReportFigure(name, f"{caption} The inner bars are statistical.", [(title, plot)], 2, 4.8)
