"""Tabulates members of an LHAPDF6 set: INFO FOLDER PARTICLE MEMBER... gives FOLDER/MEMBER.npz."""

import sys
from collections.abc import Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from neopdf.pdf import PDF

from dis_framework import InputError
from dis_framework.physics.couplings import Z_MASS

from .lhagrid import GLUON, Subgrid, given, grid_of, read_facts, read_grid
from .table import PROTON
from .tabulation import FLAVOURS, Partons, tabulate

# neopdf refuses .info files that LHAPDF allows. It wants these keys, yet takes their values from the grid.
BARE_INFO = """{SetDesc: "", SetIndex: 0, NumMembers: 1, Format: lhagrid1, Flavors: [21],
    XMin: 0.0, XMax: 1.0, QMin: 0.0, QMax: 1.0e+9}"""


def partons(info: Path, grid: Path, scratch: Path, particle: int | None) -> Partons:
    """`particle` is what the user says that the set describes."""
    header, subgrids = read_grid(grid.read_text(encoding="utf-8-sig"))
    facts = read_facts(info.name, info.read_text(encoding="utf-8-sig")) | read_facts(grid.name, header)
    (scratch / "set.info").write_text(BARE_INFO)
    copy = scratch / "set_0000.dat"
    copy.write_text("Format: lhagrid1\n---\n" + "".join(subgrid.for_cubics().text() for subgrid in subgrids))
    pdf = PDF.mkPDF_lhapdf_file(str(copy))
    (x_min, x_max), (q2_min, q2_max) = (pdf.x_min(), pdf.x_max()), (pdf.q2_min(), pdf.q2_max())
    present = [flavour for flavour in FLAVOURS if flavour in pdf.pids()]

    # A flavour that the set lacks takes the zero at the end.
    in_order = itemgetter(*(present.index(flavour) if flavour in present else -1 for flavour in FLAVOURS))

    def densities(x: float, q: float) -> Sequence[float]:
        if x > x_max:
            return [0.0] * len(FLAVOURS)
        values = pdf.xfxQ2_allpids(present, max(x, x_min), min(max(q * q, q2_min), q2_max))
        return in_order([*values.tolist(), 0.0])  # type: ignore[no-any-return]

    heaviest = min(int(facts.get("NumFlavors", 6)), max(flavour for flavour in present if flavour != GLUON))
    heavy = ("Charm", "Bottom", "Top")[: max(heaviest - 3, 0)]
    member = int(grid.stem[-4:])
    return Partons(
        f"{info.stem}/{member}" if member else info.stem,
        densities,
        int(given(facts, "OrderQCD")) + 1,
        _alpha_s(facts),
        tuple(float(facts.get(f"Threshold{quark}") or given(facts, f"M{quark}")) for quark in heavy),
        (q2_min, q2_max),
        x_min,
        particle=particle or _particle(int(facts.get("Particle", PROTON)), subgrids[0]),
    )


def _particle(stated: int, subgrid: Subgrid) -> int:
    """What the .info file states, unless the valence quarks contradict it.

    APFEL writes the proton's code into every set, so that one has to be borne out. A proton, free or bound,
    has two u quarks for each d. No nucleus has more than the 5 to 4 of ³He.
    """
    up, down = subgrid.valence(2), subgrid.valence(1)
    is_nucleus, is_proton = up <= 1.6 * down, abs(up - 2) < 0.2 and abs(down - 1) < 0.2
    if is_nucleus if stated == PROTON else is_proton:
        raise InputError(
            f"its .info file makes it the particle {stated}, but it has {up:.2f} u and {down:.2f} d valence "
            'quarks. Say what it describes: a whole nucleus, as particle = "Au197", or a free or bound '
            'proton, as particle = "p"'
        )
    return stated


def _alpha_s(facts: Mapping[str, Any]) -> float:
    """At the Z mass. Where a set tabulates α_s, LHAPDF too goes by the table."""
    if facts.get("AlphaS_Type") != "ipol":
        return float(given(facts, "AlphaS_MZ"))
    scales, values = (np.array(given(facts, key), dtype=float) for key in ("AlphaS_Qs", "AlphaS_Vals"))
    return float(1 / np.interp(np.log(Z_MASS), np.log(scales), 1 / values))


if __name__ == "__main__":
    info_file, folder = map(Path, sys.argv[1:3])
    code, *members = map(int, sys.argv[3:])
    try:
        for member in members:
            tabulate(partons(info_file, grid_of(info_file, member), folder, code)).save(
                folder / f"{member}.npz"
            )
    except InputError as mistake:
        sys.exit(str(mistake))
