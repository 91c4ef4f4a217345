"""`disfw reconstruct`"""

from collections import Counter
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..model.errors import InputError
from ..support.files import refuse_overwriting
from . import options

if TYPE_CHECKING:
    from ..model.events import Events


def reconstruct(
    files: options.Files,
    output: Annotated[Path, Option("--output", "-o", help="A .parquet, .root or .csv file.")],
    methods: Annotated[str, Option(metavar="el,da,...", help="The methods, with commas between.")] = "",
    beams: options.BeamsOption = None,
    column: options.ColumnOption = None,
    tree: options.TreeOption = None,
    frame: options.FrameOption = None,
    assume_detector: Annotated[
        str | None, Option(metavar="NAME", help="The resolutions that the fit assumes, as zeus-gaussian.")
    ] = None,
    model: Annotated[list[Path] | None, Option(help="A model from disfw train; repeatable.")] = None,
    option: options.MethodSettingOption = None,
    detector: options.DetectorOption = None,
    seed: options.SeedOption = 0,
    lepton_finder: options.LeptonFinderOption = None,
    weight: options.WeightOption = None,
    truth_definition: options.TruthDefinitionOption = None,
) -> None:
    """Write x, y and Q² of every event, by each method, to a table."""
    settings = options.method_settings(option)
    names = [name.strip() for name in methods.split(",") if name.strip()]
    if assume_detector is not None:
        for name in _assuming_a_detector(names):
            settings.setdefault(name, {})["detector"] = assume_detector
    reading = options.read_options(
        beams, column, tree, frame, lepton_finder, weight=weight, truth_definition=truth_definition
    )
    total, invalid = 0, Counter[str]()

    def counted(rows: dict[str, Any]) -> dict[str, Any]:
        nonlocal total
        total += len(rows["event"])
        invalid.update({name: int((~rows[f"{name}_valid"]).sum()) for name in chosen})
        show(total, None)
        return rows

    with options.progress_bar("Reconstructing") as show:
        with options.loading():  # kernels and readers load with the first batch
            from ..inputs.sources import expand, iterate
            from ..support.tables import write_table, writer_for

            writer_for(output)
            chosen, paths = _methods(names, model or [], settings), expand(files)
            named = (value for own in settings.values() for value in own.values())
            refuse_overwriting([output], [*paths, *(model or []), detector, *named])
            batches = (
                _rows(events, chosen) for events in iterate(paths, detector=detector, seed=seed, **reading)
            )
            first = next(batches)
        write_table(output, map(counted, chain([first], batches)))
    print(f"Wrote {total:,} events to {output}")
    for name, count in invalid.items():
        print(f"  {name:<{max(map(len, invalid))}}  {count:,} invalid ({count / total:.1%})")


def _assuming_a_detector(names: list[str]) -> list[str]:
    from ..plugin.registry import options_of

    if not (takers := [name for name in names if "detector" in options_of("reconstruction", name)]):
        raise InputError("--assume-detector: none of the methods assumes one; name the fit in --methods")
    return takers


def _methods(names: list[str], models: list[Path], settings: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The methods by label. A model goes by its method's name, or by its file's if several share that."""
    from ..methods.reconstruction import ready_method
    from ..methods.training import load_model

    loaded = [(path, load_model(path)) for path in models]
    kinds = Counter(trained.name for _, trained in loaded)
    by_file = [(path.stem if kinds[trained.name] > 1 else trained.name) for path, trained in loaded]
    plain = [name for name in names if name not in kinds and name not in by_file]
    if not (labels := plain + by_file):
        raise InputError("name the methods, as in --methods el,da, or give a --model")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"{repeated[0]} is given twice")
    if "true" in labels:
        raise InputError("the columns true_x, true_y and true_q2 are the truth's; rename the model file true")
    for label in settings.keys() - set(labels):
        raise InputError(
            f"there are options for {label}, which is not among the methods ({', '.join(labels)})"
        )
    chosen = {name: ready_method(name, settings.get(name, {})) for name in plain}
    for label, (path, trained) in zip(by_file, loaded, strict=True):
        chosen[label] = load_model(path, **settings[label]) if label in settings else trained
    return {label: chosen[label] for label in [*names, *labels] if label in chosen}


def _rows(events: "Events", methods: dict[str, Any]) -> dict[str, Any]:
    from ..methods.reconstruction import reconstruct

    rows: dict[str, Any] = {"event": events.event, "weight": events.weight}
    for label, method in methods.items():
        kinematics = reconstruct(events, method)
        columns = {
            "x": kinematics.x,
            "y": kinematics.y,
            "q2": kinematics.q2,
            "valid": kinematics.valid,
            **kinematics.extras,
        }
        rows |= {f"{label}_{name}": column for name, column in columns.items()}
    return rows | {f"true_{name}": column for name, column in (events.truth or {}).items()}
