"""`disfw unfold`"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..model.errors import InputError, about
from .options import SeedOption, SettingOption, pairs

if TYPE_CHECKING:
    import hist

    from ..model.problem import Background
    from ..model.response import Response


def unfold(
    data: Annotated[
        str, Argument(help="The measured histogram: FILE.root:NAME, or UHI's FILE.json or FILE.zip:NAME.")
    ],
    response: Annotated[str, Argument(help="The histogram of migrations, likewise, or a RooUnfoldResponse.")],
    axes: Annotated[
        str | None,
        Option(
            "--axes",
            metavar="ORDER",
            help="The level of each axis of a response histogram, x first: reco,truth or truth,reco.",
        ),
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for the tables and plots.")
    ] = Path("unfolded"),
    method: Annotated[
        str, Option("--method", metavar="NAME", help="tikhonov, bayes, svd, poisson, bin-by-bin or a plugin.")
    ] = "tikhonov",
    option: SettingOption = None,
    background: Annotated[
        list[str] | None,
        Option(
            "--background",
            metavar="NAME=HISTOGRAM[,SCALE[,ERROR]]",
            help="A background to subtract; repeatable.",
        ),
    ] = None,
    shift: Annotated[
        list[str] | None,
        Option(
            "--shift",
            metavar="NAME=HISTOGRAM",
            help="The response with a systematic moved by one sigma; repeatable.",
        ),
    ] = None,
    generated: Annotated[
        str | None,
        Option(
            "--generated", metavar="HISTOGRAM", help="All generated events, if the response lacks the misses."
        ),
    ] = None,
    reconstructed: Annotated[
        str | None,
        Option(
            "--reconstructed",
            metavar="HISTOGRAM",
            help="All reconstructed events, if the response lacks the fakes.",
        ),
    ] = None,
    measure_flow: Annotated[
        bool, Option("--measure-flow", help="The detector-level flow bins are measured, and hold no misses.")
    ] = False,
    studies: Annotated[
        bool, Option("--studies", help="Add closure, bias and coverage to the plots.")
    ] = False,
    seed: SeedOption = 0,
) -> None:
    """Unfold a histogram with a response histogram of your own."""
    from ..inputs.histogram_files import split_location
    from ..measure.binned import unfolding
    from ..output.exports.unfolded_files import paths_in, write_unfolded
    from ..support.files import refuse_overwriting

    options: dict[str, Any] = {
        key: [part.strip() for part in value.split(",")] if "," in value else value
        for key, value in pairs("--option", option).items()
    }
    options = {"seed": seed} | options
    options |= {key: int(text) for key in ("toys", "seed") if (text := str(options.get(key))).isdecimal()}
    unfolding.check_unfolding(method, options)
    if shift and (generated or reconstructed):
        raise InputError(
            "--shift needs responses that hold their own misses and fakes in the flow bins, "
            "so it cannot go with --generated or --reconstructed"
        )
    totals = {key: text for key, text in (("generated", generated), ("reconstructed", reconstructed)) if text}
    backgrounds, shifts = pairs("--background", background), pairs("--shift", shift)
    templates = [text.split(",")[0] for text in backgrounds.values()]
    locations = data, response, *totals.values(), *templates, *shifts.values()
    refuse_overwriting(paths_in(output), [split_location(location)[0] for location in locations])
    nominal = _response(response, axes, measure_flow, totals)
    result = unfolding.unfold(
        _data(data),
        nominal,
        method,
        backgrounds={name: _background(text) for name, text in backgrounds.items()},
        shifts={name: _response(location, axes, measure_flow, {}) for name, location in shifts.items()},
        **options,
    )
    pages = []
    if studies:
        from ..measure import unfolding_studies as study
        from ..output.plots import unfolding_studies as plots

        signal, variances = result.problem.signal.sum(), result.problem.variances.sum()
        arguments = nominal, method, options, float(signal**2 / variances), options["seed"]
        pages = [
            partial(plots.plot_closure, study=study.closure(*arguments)),
            partial(plots.plot_bias, study=study.regularisation_bias(*arguments)),
            partial(
                plots.plot_coverage, study=study.coverage(*arguments, toys=study.affordable_toys(nominal))
            ),
        ]
    written = write_unfolded(result, output, pages)
    print(result)
    print("Wrote", ", ".join(map(str, written)))


def _histogram(location: str) -> "hist.Hist[Any]":
    """A histogram, checked at once so that a refusal names its file."""
    from ..inputs.histogram_files import read_histogram
    from ..model.histograms import contents

    with about(location):
        contents(histogram := read_histogram(location))
    return histogram


def _data(location: str) -> "hist.Hist[Any]":
    from ..inputs.histogram_files import read_stored
    from ..model import roounfold

    if not roounfold.is_response(stored := read_stored(location)):
        return _histogram(location)
    print(f"{location} is a RooUnfoldResponse: its own measured spectrum is taken as the data.")
    with about(location):
        return roounfold.histograms_of(stored).reconstructed


def _response(location: str, axes: str | None, measure_flow: bool, totals: dict[str, str]) -> "Response":
    from dataclasses import replace

    from ..inputs.histogram_files import read_stored
    from ..model import roounfold
    from ..model.response import Response

    stored = read_stored(location)
    if roounfold.is_response(stored):
        with about(location):
            if totals:
                raise InputError(
                    f"a RooUnfoldResponse has its own misses and fakes; leave out --{min(totals)}"
                )
            response = Response.from_roounfold(stored)
        return replace(response, measure_flow=True) if measure_flow else response
    histograms: dict[str, Any] = {key: _histogram(text) for key, text in totals.items()}
    with about(location):
        places = _places(stored, axes)
        response = Response.from_hist(stored, *places.values(), measure_flow=measure_flow, **histograms)
    if stored.ndim == 2 and response.truth.names[0] in ("xaxis", "yaxis"):  # ROOT's axes have no names
        reco, truth = (replace(getattr(response, level), names=(level,)) for level in places)
        return replace(response, reco=reco, truth=truth)
    return response


def _places(histogram: "hist.Hist[Any]", axes: str | None) -> dict[str, list[int]]:
    """The axes of each level."""
    levels = [level.strip().lower() for level in (axes or "").split(",")]
    if set(levels) != {"reco", "truth"}:
        raise InputError("write reco or truth for each axis of the response, x first, as --axes reco,truth")
    if histogram.ndim != len(levels):
        raise InputError(
            f"it has {histogram.ndim} axes, but --axes names {len(levels)}; DATA comes before RESPONSE"
        )
    places = {level: [i for i, given in enumerate(levels) if given == level] for level in ("reco", "truth")}
    for axis, level in zip(histogram.axes, levels, strict=True):
        if axis.name.partition("_")[0] in places.keys() - {level}:
            raise InputError(f"--axes calls the axis {axis.name!r} {level}; check the order")
    return places


def _background(text: str) -> "Background":
    from ..model.problem import Background

    location, *words = text.split(",")
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = None
    if numbers is None or len(numbers) > 2:
        raise InputError(f"--background {text}: write it as NAME=HISTOGRAM,SCALE,ERROR")
    return Background(_histogram(location), *numbers)
