"""`disfw init`"""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..model.errors import InputError
from ..support.files import atomic
from .options import (
    BeamsOption,
    ColumnOption,
    DetectorOption,
    FrameOption,
    GeneratorCutOption,
    LeptonFinderOption,
    TreeOption,
    TruthDefinitionOption,
    WeightOption,
    read_options,
)


def init(
    files: Annotated[
        list[str] | None, Argument(metavar="[FILE]...", help="Event files, globs or URLs.")
    ] = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="Where analysis.toml goes.")
    ] = Path(),
    beams: BeamsOption = None,
    column: ColumnOption = None,
    tree: TreeOption = None,
    frame: FrameOption = None,
    detector: DetectorOption = None,
    lepton_finder: LeptonFinderOption = None,
    weight: WeightOption = None,
    generator_cut: GeneratorCutOption = None,
    truth_definition: TruthDefinitionOption = None,
) -> None:
    """Write an analysis.toml for these files, or the quickstart if there are none. -o names its folder."""
    from importlib.resources import files as resources

    for word in files or ():
        if Path(word).is_dir() or (re.fullmatch(r"[\w/-]+", word) and not Path(word).exists()):
            raise InputError(f"{word}: is no event file; to write analysis.toml there, use -o {word}")
    path = output / "analysis.toml"
    if path.exists():
        raise InputError(f"{path}: exists already; remove it, or choose another folder with -o")
    further = {"weight": weight, "generator_cut": generator_cut, "truth_definition": truth_definition}
    options = read_options(None, column, tree, frame, lepton_finder, **further)
    stated, requests = {key: value for key, value in options.items() if value}, list[str]()
    if files:
        from .starter import starter_analysis
        from .survey import survey

        groups = survey(files, beams, detector, **stated)
        print("\n".join(group.describe() for group in groups))
        text, requests = starter_analysis(groups, output, stated, detector)
    elif beams or detector or stated:
        raise InputError("these options describe event files; name the files too")
    else:
        text = resources("dis_framework.cli").joinpath("quickstart.toml").read_text(encoding="utf-8")
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")
    print(f"Wrote {path}.", *(f"  {request}" for request in requests), f"Next: disfw run {path}", sep="\n")
