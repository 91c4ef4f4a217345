"""Small events on a target at rest, written as tables, LUND text and HIPO files."""

import math

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
import uproot

BEAM, PROTON = 10.6, 0.93827208816
BEAMS = "10.6xfixed"
MASSES = {11: 0.51099895e-3, 22: 0.0, 211: 0.13957039, -211: 0.13957039, 321: 0.493677, 2212: PROTON}
CHARGES = {11: -1, 22: 0, 211: 1, -211: -1, 321: 1, 2212: 1}


def particle(pdg, p, theta, phi):
    """In every coordinate."""
    pt, energy = p * math.sin(theta), math.hypot(p, MASSES[pdg])
    cartesian = {"px": pt * math.cos(phi), "py": pt * math.sin(phi), "pz": p * math.cos(theta)}
    polar = {"p": p, "pt": pt, "theta": theta, "phi": phi, "eta": -math.log(math.tan(theta / 2))}
    return cartesian | polar | {"energy": energy, "mass": MASSES[pdg], "pdg": pdg, "charge": CHARGES[pdg]}


def drawn(count, seed=0, most=3):
    """Each event's electron, and its hadrons. Q² falls from 1 GeV²."""
    random, events = np.random.default_rng(seed), []
    for _ in range(count):
        q2, energy = 1 / random.uniform(0.2, 1), random.uniform(2.5, 6)
        theta = 2 * math.asin(math.sqrt(q2 / (4 * BEAM * energy)))
        kinds = random.choice([211, -211, 321, 2212], random.integers(most + 1)).tolist()
        hadrons = [particle(pdg, *random.uniform([0.3, 0.1, -3], [2, 1.2, 3])) for pdg in kinds]
        events.append((particle(11, energy, theta, random.uniform(-3, 3)), hadrons))
    return events


def mixed(events):
    """Each event's particles, with the electron now here and now there."""
    return [[*rest[: i % 3], lepton, *rest[i % 3 :]] for i, (lepton, rest) in enumerate(events)]


def true_x(lepton):
    nu = BEAM - lepton["energy"]
    along = math.sqrt(BEAM**2 - MASSES[11] ** 2) - lepton["pz"]
    return (lepton["pt"] ** 2 + along**2 - nu**2) / (2 * PROTON * nu)


def require_same(side, events, tolerance=1e-8):
    """The side must have these leptons and these hadrons."""
    for name in ("energy", "theta", "phi"):
        np.testing.assert_allclose(side[f"lepton_{name}"], [e[name] for e, _ in events], tolerance, tolerance)
    assert side.hadrons.counts.tolist() == [len(hadrons) for _, hadrons in events]
    for name in ("px", "py", "pz", "energy", "pdg", "charge"):
        expected = [hadron[name] for _, hadrons in events for hadron in hadrons]
        np.testing.assert_allclose(side.hadrons[name], expected, tolerance, tolerance, err_msg=name)


def branches(prefix, lists, fields):
    return {prefix + field: [[one[field] for one in row] for row in lists] for field in fields.split()}


def write_table(folder, kind, columns, block=7):
    """With a new cluster every `block` rows."""
    array, path = ak.Array(columns), folder / f"table.{kind if kind in ('parquet', 'csv') else 'root'}"
    if kind == "parquet":
        ak.to_parquet(array, path, row_group_size=block)
    elif kind == "csv":
        pyarrow.csv.write_csv(pa.table(columns), path)
    else:
        blocks = [{name: array[name][i : i + block] for name in columns} for i in range(0, len(array), block)]
        with uproot.recreate(path) as file:
            tree = (file.mktree if kind == "ttree" else file.mkrntuple)("events", blocks[0])
            for rows in blocks[1:]:
                tree.extend(rows)
    return path


def lund_rows(final, beams=True):
    """Type, code, parent, momentum, energy and mass."""
    rows = [(21, 11, 0, 0, 0, BEAM, BEAM, 0.0005), (21, 2212, 0, 0, 0, 0, 0.9383, 0.9383)] if beams else []
    for one in final:
        parent = (1 if one["pdg"] in (11, 22) else 2) if beams else 0
        rows.append(
            (1, one["pdg"], parent, *(one[n] for n in ("px", "py", "pz", "energy")), round(one["mass"], 4))
        )
    return rows


def lund_text(lists, beams=True, tenth=None):
    lines = []
    for number, final in enumerate(lists):
        rows = lund_rows(final, beams)
        lines.append(
            f"  {len(rows)}  1  1  0.0  0.85  11  {BEAM}  2212  1  {tenth[number] if tenth else 1.0}"
        )
        for index, (kind, pdg, parent, *numbers) in enumerate(rows, start=1):
            words = "  ".join(f"{value:.10f}" for value in numbers)
            lines.append(f"    {index}  -1.  {kind}  {pdg}  {parent}  0  {words}  0.0000  0.0000  -2.5000")
    return ("\n".join(lines) + "\n").encode()


BANKS = {
    "REC::Particle": {"pid": "I", "px": "F", "py": "F", "pz": "F", "charge": "B", "status": "S", "vz": "F"},
    "REC::Event": {"helicity": "B"},
    "MC::Particle": {"pid": "I", "px": "F", "py": "F", "pz": "F"},
    "MC::Lund": {"type": "B", "pid": "I", "parent": "B", "px": "F", "py": "F", "pz": "F", "mass": "F"},
    "MC::Event": {"ebeam": "F", "weight": "F"},
}


def reconstructed(one, status=None, **changes):
    """By default an electron has triggered in the forward detector."""
    status = status or (-2110 if one["pdg"] == 11 else 2200)
    return one | {"pid": one["pdg"], "status": status, "vz": -2.5} | changes


def write_hipo(path, banks, described=BANKS):
    """`banks` has each event's rows. The others are described and empty, as in CLAS12's files."""
    oxihipo = pytest.importorskip("oxihipo")
    types = {"I": np.int32, "F": np.float32, "B": np.int8, "S": np.int16}
    with oxihipo.create(path, compression="lz4", max_record_bytes=1000) as file:
        for bank in described:
            file.new_bank(bank, BANKS[bank])
        file.extend(
            {
                bank: {
                    name: ak.unflatten(
                        np.array([row[name] for rows in events for row in rows], types[kind]),
                        [len(rows) for rows in events],
                    )
                    for name, kind in BANKS[bank].items()
                }
                for bank, events in banks.items()
            }
        )
    return path
