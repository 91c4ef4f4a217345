"""`disfw figures`: a paper's figures from a stored result."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..model.errors import InputError
from .options import SettingOption, loading, pairs
from .stored import Stored


def figures(
    result: Stored,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where the PDF files go.")],
    experiment: Annotated[str, Option(metavar="NAME", help="The label above each figure.")] = "",
    preliminary: Annotated[bool, Option("--preliminary", help="Say so in the label.")] = False,
    style: Annotated[str, Option(metavar="NAME", help="One of mplhep's, such as ATLAS or LHCb2.")] = "ROOT",
    journal: Annotated[str, Option(metavar="NAME", help="prd, prl, plb, epjc or jhep.")] = "prd",
    columns: Annotated[int | None, Option(metavar="1|2", help="By default one, if that is legible.")] = None,
    width: Annotated[float | None, Option(metavar="MM", help="In place of the journal's columns.")] = None,
    measurement: Annotated[list[str] | None, Option(metavar="NAME", help="Only this; repeatable.")] = None,
    method: Annotated[str | None, Option(metavar="LABEL", help="By default best.")] = None,
    theory: Annotated[str | None, Option(metavar="NAME", help="Draw this theory, not the model.")] = None,
    option: SettingOption = None,
) -> None:
    """Draw a paper's figures from a stored result."""
    if option and theory is None:
        raise InputError("--option is for the theory; give --theory too")
    with loading():
        from ..output.paper import Paper
        from ..results.result import load_result

        look: dict[str, Any] = {"style": style, "journal": journal, "columns": columns, "width": width}
        paper = Paper(experiment=experiment, preliminary=preliminary, **look)
        stored = load_result(result)
    model = None if theory is None else {**pairs("--option", option), "name": theory}
    for path, mm in paper.write(stored, output, measurement or (), method=method, theory=model).items():
        print(f"Wrote {path}, {mm:g} mm wide")
    for finding in stored.accepted:
        print(f"Accepted {finding.name}: {finding.message}")
