"""`disfw train`"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..model.errors import InputError
from ..support.files import atomic, refuse_overwriting
from . import options

if TYPE_CHECKING:
    from ..methods.training import Trained
    from ..model.events import Events

PLOT_FORMATS = (".png", ".pdf", ".svg")
SUBSAMPLE_STREAM = 7101


def train(
    files: options.Files,
    output: Annotated[Path, Option("--output", "-o", help="The model file, as dnn.safetensors.")],
    method: Annotated[str, Option(metavar="NAME", help="dnn, kf or another method that learns.")] = "dnn",
    option: options.SettingOption = None,
    max_events: Annotated[
        int, Option(min=1, metavar="N", help="Train on a random subsample of at most this many events.")
    ] = 500_000,
    onnx: Annotated[Path | None, Option(help="Also export the model to this ONNX file.")] = None,
    loss_plot: Annotated[Path | None, Option(help="Draw the loss curves: a .png, .pdf or .svg file.")] = None,
    beams: options.BeamsOption = None,
    column: options.ColumnOption = None,
    tree: options.TreeOption = None,
    frame: options.FrameOption = None,
    detector: options.DetectorOption = None,
    seed: options.SeedOption = 0,
    lepton_finder: options.LeptonFinderOption = None,
    weight: options.WeightOption = None,
    truth_definition: options.TruthDefinitionOption = None,
) -> None:
    """Train a method on simulated events and save it, for --model."""
    from ..inputs.sources import expand, iterate
    from ..methods import training

    settings, paths = options.pairs("--option", option), expand(files)
    training.ready_learner(method, settings)  # a mistake should not wait for the files to be read
    if output.suffix == ".onnx":
        raise InputError(f"{output}: -o takes a .safetensors file; add --onnx {output} to export as well")
    if loss_plot is not None and loss_plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{loss_plot}: the plot's name must end in {', '.join(PLOT_FORMATS)}")
    written = [path for path in (output, onnx, loss_plot) if path is not None]
    if len({path.resolve() for path in written}) < len(written):
        raise InputError("-o, --onnx and --loss-plot each need a file of their own")
    refuse_overwriting(written, [*paths, detector, *settings.values()])

    reading = options.read_options(
        beams, column, tree, frame, lepton_finder, weight=weight, truth_definition=truth_definition
    )
    with options.progress_bar("Reading") as show:
        events, total = _subsample(iterate(paths, detector=detector, seed=seed, **reading), max_events, show)
    with options.progress_bar("Training") as show:
        trained = training.train(events, method, seed=seed, progress=show, **settings)
    trained.save(output)
    print(f"Trained {method} on {len(events):,} of {total:,} events at {trained.beams}")
    print(f"  inputs: {', '.join(trained.learned.inputs)}")
    print(f"Wrote {output}")
    if onnx is not None:
        trained.export_onnx(onnx)
        print(f"Wrote {onnx}")
    if loss_plot is not None:
        _draw_loss(trained, loss_plot)
        print(f"Wrote {loss_plot}")


def _subsample(
    batches: Iterable["Events"], size: int, show: Callable[[int, None], None]
) -> tuple["Events", int]:
    """A random subsample of all batches, as files may be sorted. Memory holds about twice its size."""
    import numpy as np

    from ..model.events import Events
    from ..model.randomness import mix

    def drawn(parts: list[Events]) -> Events:
        events = Events.concatenate(parts)
        if len(events) <= size:
            return events
        return events[np.sort(np.argpartition(mix(events.key, SUBSAMPLE_STREAM), size)[:size])]

    held: list[Events] = []
    total = 0
    for events in batches:
        if events.truth is None:
            raise InputError("training needs simulation; these events have no true_x, true_y and true_q2")
        if held and events.origin.q2_range != held[0].origin.q2_range:
            raise InputError(
                "the files were generated in different ranges of Q², so their events need weights; "
                "list them in an analysis file, and disfw run weights them and trains"
            )
        held.append(events)
        if sum(map(len, held)) > 2 * size:
            held = [drawn(held)]
        total += len(events)
        show(total, None)
    return drawn(held), total


def _draw_loss(trained: "Trained", path: Path) -> None:
    from matplotlib.figure import Figure

    from ..output.plots.training import plot_loss
    from ..output.style import house_style

    if not trained.learned.history:
        raise InputError(f"{trained.name} records no loss curve; leave out --loss-plot")
    with house_style(), atomic(path) as partial:
        figure = Figure(figsize=(4.5, 3.5), layout="constrained")
        plot_loss(figure.add_subplot(), trained.learned.history)
        figure.savefig(partial, dpi=150)
