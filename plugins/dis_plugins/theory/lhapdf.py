"""The theory `lhapdf`: any set of parton densities in the LHAPDF6 format."""

import re
import subprocess
import sys
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dis_framework import Beams, InputError

from .table import Table


def lhapdf(folder: Path, member: int = 0, particle: str | None = None) -> Table:
    """Massless structure functions from an LHAPDF6 set, at the set's own order in QCD.

    Args:
        folder: The unpacked set, which holds NAME.info and NAME_0000.dat.
        member: Which member of the set; 0 is the central one.
        particle: What the set describes, in place of the `Particle` of its .info file: "p" for a free or
            bound proton, to which isospin is applied, or a whole nucleus such as "Au197".
    """
    if not (find_spec("hoppet") and find_spec("neopdf")):
        raise InputError('it needs hoppet and neopdf; run: pip install "dis-framework[theory]"')
    descriptions = list(folder.expanduser().resolve().glob("[!.]*.info"))
    if len(descriptions) != 1:
        raise InputError(f"{folder} must be the folder of one unpacked LHAPDF6 set, with one NAME.info file")
    info = descriptions[0]
    if not (grid := info.with_name(f"{info.stem}_{member:04d}.dat")).is_file():
        raise InputError(f"{folder} has no member {member}: there is no {grid.name}")
    code = None if particle is None else Beams(100, 100, hadron_species=particle).hadron_type.pdg
    version = tuple((file.stat().st_size, file.stat().st_mtime_ns) for file in (info, grid))
    return _tabulated(info, grid, code, version)


@lru_cache(maxsize=8)
def _tabulated(info: Path, grid: Path, particle: int | None, version: object) -> Table:
    with TemporaryDirectory() as scratch:
        table = Path(scratch, "table.npz")
        arguments = [str(given) for given in (info, grid, table, particle) if given is not None]
        command = [sys.executable, "-P", "-m", f"{__package__}.lhapdf_process", *arguments]
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if ended.returncode or not table.exists():
            reason = _reason(ended.stderr.strip() or ended.stdout.strip())
            raise InputError(f"cannot use {grid} as parton densities in the LHAPDF6 format: {reason:.300}")
        found = Table.load(table)
    if not np.isfinite(found.values).all():
        raise InputError(f"{grid} gives structure functions that are not finite; is it damaged?")
    return found


def _reason(printed: str) -> str:
    """neopdf gives it after the place of its panic; Python and hoppet give it last."""
    panic = re.search(r"panicked at .*\n(.*)", printed)
    return panic[1] if panic else printed.rpartition("\n")[2]
