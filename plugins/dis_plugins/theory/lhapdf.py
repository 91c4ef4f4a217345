"""The theory `lhapdf`: any set of parton densities in the LHAPDF6 format."""

import re
import subprocess
import sys
from collections.abc import Iterable
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dis_framework import Beams, InputError
from dis_framework.physics.pdf_errors import ErrorRule
from dis_framework.physics.theory import ErrorSet

from .lhagrid import given, grid_of, read_facts
from .table import Table

MAX_MEMBERS = 1200


def lhapdf(
    folder: Path, member: int = 0, particle: str | None = None, band: bool = False
) -> Table | ErrorSet:
    """Massless structure functions from an LHAPDF6 set, at the set's own order in QCD.

    Args:
        folder: The unpacked set, which holds NAME.info and NAME_0000.dat.
        member: Which member of the set; 0 is the central one.
        particle: What the set describes, in place of the `Particle` of its .info file: "p" for a free or
            bound proton, to which isospin is applied, or a whole nucleus such as "Au197".
        band: Whether the other members give an uncertainty, which figures then draw.
    """
    if not (find_spec("hoppet") and find_spec("neopdf")):
        raise InputError('it needs hoppet and neopdf; run: pip install "dis-framework[theory]"')
    descriptions = list(folder.expanduser().resolve().glob("[!.]*.info"))
    if len(descriptions) != 1:
        raise InputError(f"{folder} must be the folder of one unpacked LHAPDF6 set, with one NAME.info file")
    info = descriptions[0]
    if band and member:
        raise InputError("a band lies around member 0; leave out member")
    code = None if particle is None else Beams(100, 100, hadron_species=particle).hadron_type.pdg
    (table,) = _tabulated(info, (member,), code, _version(info, [member]))
    if not band:
        return table
    rule = _error_rule(info)
    others = tuple(range(1, rule.size))
    return ErrorSet(
        table.name, table, partial(_tabulated, info, others, table.particle, _version(info, others)), rule
    )


def _error_rule(info: Path) -> ErrorRule:
    facts = read_facts(info.name, info.read_text(encoding="utf-8-sig"))
    size, error_type = given(facts, "NumMembers"), str(given(facts, "ErrorType"))
    if not isinstance(size, int) or size > MAX_MEMBERS:
        raise InputError(f"NumMembers must be a whole number up to {MAX_MEMBERS:,}, not {size!r}")
    level = facts.get("ErrorConfLevel", ErrorRule.confidence_level)
    if not isinstance(level, int | float):
        raise InputError(f"ErrorConfLevel must be a number, not {level!r}")
    return ErrorRule(size, error_type, level)


def _version(info: Path, members: Iterable[int]) -> object:
    """What changes if one of the files does."""
    grids = {member: grid_of(info, member) for member in members}
    for member, grid in grids.items():
        if not grid.is_file():
            raise InputError(f"{info.parent} has no member {member}: there is no {grid.name}")
    return tuple((file.stat().st_size, file.stat().st_mtime_ns) for file in (info, *grids.values()))


@lru_cache(maxsize=8)
def _tabulated(info: Path, members: tuple[int, ...], particle: int | None, version: object) -> list[Table]:
    """The tables of some members, all from one process."""
    tables = []
    with TemporaryDirectory() as scratch:
        arguments = map(str, (info, scratch, particle or 0, *members))
        command = [sys.executable, "-P", "-m", f"{__package__}.lhapdf_process", *arguments]
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        for member in members:
            grid, file = grid_of(info, member), Path(scratch, f"{member}.npz")
            if not file.exists():
                reason = _reason(ended.stderr.strip() or ended.stdout.strip())
                raise InputError(
                    f"cannot use {grid} as parton densities in the LHAPDF6 format: {reason:.300}"
                )
            tables.append(Table.load(file))
            if not np.isfinite(tables[-1].values).all():
                raise InputError(f"{grid} gives structure functions that are not finite; is it damaged?")
    return tables


def _reason(printed: str) -> str:
    """neopdf gives it after the place of its panic; Python and hoppet give it last."""
    panic = re.search(r"panicked at .*\n(.*)", printed)
    return panic[1] if panic else printed.rpartition("\n")[2]
