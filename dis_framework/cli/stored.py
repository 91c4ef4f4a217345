"""The commands that work on a stored result, with no events: `report`, `export` and `propose`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..model.errors import InputError
from ..support.files import atomic, refuse_overwriting
from ..support.lock import locked
from .options import SettingOption, loading, pairs

Stored = Annotated[Path, Argument(metavar="RESULT", help="A run's output folder, or its result.npz.")]
EXPORTS = {
    ".tar.gz": "export_hepdata",
    ".yoda": "export_yoda",
    ".yoda.gz": "export_yoda",
    ".tex": "export_latex",
}


@contextmanager
def pointing_to_report(folder: Path) -> Iterator[None]:
    """Add to the message of a statistical check that stops a run where its report is."""
    from ..results.evaluated import FailedCheck

    try:
        yield
    except FailedCheck as error:
        if error.result.is_refused:  # then nothing is written
            raise
        raise InputError(f"{error}\nReport, with the control plots: {folder / 'report.html'}") from error


def report(
    result: Stored,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where the new outputs go.")],
    unfolder: Annotated[str | None, Option(metavar="NAME", help="Unfold with this method instead.")] = None,
    option: SettingOption = None,
    accept: Annotated[
        list[str] | None, Option(metavar="FINDING", help="Go on despite this finding of a check.")
    ] = None,
) -> None:
    """Unfold again and redo the report and tables, from a stored result."""
    with loading():
        from ..output.folder import replace_outputs
        from ..results.result import load_result, result_file

    options = pairs("--option", option)
    # Into its own folder, the stored result stays as it is, and must then agree with the new tables.
    own = result_file(result).resolve() == result_file(output).resolve()
    is_changed = bool(unfolder or options or accept)
    if is_changed or not own:
        refuse_overwriting([result_file(output)], [result_file(result)])
    with locked(output):  # from before reading, or a run could replace the result in between
        with loading():
            stored = load_result(result)
        if unfolder or options:
            earlier = {} if unfolder else dict(stored.analysis.unfolding)
            stored = stored.redo(unfolding=earlier | options | ({"method": unfolder} if unfolder else {}))
        if accept:
            stored = stored.redo(accept=[*stored.analysis.accept, *accept])
        replace_outputs(stored, output, store=is_changed)
        if not (is_changed or own):  # a copy is far quicker than compressing it again
            with atomic(result_file(output)) as partial:
                shutil.copyfile(result_file(result), partial)
    with pointing_to_report(output):
        stored.require_passed()
    print(f"{stored}\n\nReport: {output / 'report.html'}")


def export(
    result: Stored,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="A .tar.gz, .yoda, .yoda.gz or .tex.")
    ],
    method: Annotated[
        str | None, Option(metavar="LABEL", help="The method or prediction; by default best.")
    ] = None,
) -> None:
    """Write a HEPData submission, a YODA file or LaTeX tables from a stored result."""
    name = next((name for ending, name in EXPORTS.items() if output.name.endswith(ending)), None)
    if name is None:
        raise InputError(
            f"{output}: a HEPData submission ends in .tar.gz, YODA in .yoda or .yoda.gz, and LaTeX in .tex; "
            "disfw report writes ROOT and CSV"
        )
    with loading():
        from ..results.result import load_result, result_file

        write = getattr(import_module("dis_framework"), name)  # only this format's libraries load
    refuse_overwriting([output], [result_file(result)])
    write(load_result(result), output, method)
    print(f"Wrote {output}")


def propose(
    result: Stored,
    measurement: Annotated[str, Argument(help="A measurement with fine bins.")],
    method: Annotated[str, Argument(help="The method whose response to use.")],
    purity: Annotated[float, Option(help="The least purity and stability.")] = 0.3,
    min_events: Annotated[int, Option(help="The fewest selected simulated events in a bin.")] = 100,
) -> None:
    """Merge fine bins until they meet a purity goal, and print them for an analysis file."""
    from ..config.bin_settings import as_toml
    from ..measure.binned.purity import propose_binning
    from ..results.result import load_result

    response = load_result(result).response(measurement, method)
    print(as_toml("truth", propose_binning(response, purity, min_events)))
