"""Events with known kinematics, and writers of the particle formats, for tests and benchmarks."""

from itertools import pairwise
from typing import NamedTuple

import awkward as ak
import numpy as np
import pyhepmc
import uproot

from dis_plugins.particles import Particles, Record

PROTON, NEUTRON, ELECTRON, PION = 0.93827208816, 0.93956542052, 0.51099895e-3, 0.13957039


class Row(NamedTuple):
    pdg: int
    status: int
    p: np.ndarray
    mothers: tuple = ()


def dot(a, b):
    return a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2]


def vector(pt, eta, phi, mass=0.0):
    return np.array(
        [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), np.hypot(pt * np.cosh(eta), mass)]
    )


def dis_event(
    x=0.05, y=0.4, *, energies=(18.0, 275.0), angle=0.0, isr=0.0, fsr=0.0, phi=0.7,
    lepton=11, outgoing=None, hadron=2212, mass=PROTON, jet=211,
):  # fmt: skip
    """Beams, incoming lepton and quark, outgoing lepton, one hadron and the remnant; then any radiation.

    It is built from invariants alone, so x and y are exact in any frame. `isr` and `fsr` are the shares
    of the lepton's energy that collinear photons take.
    """
    beam = energies[0] * np.array([0, 0, -1.0, 1])
    size = np.sqrt(energies[1] ** 2 - mass**2)
    target = np.array([size * np.sin(angle), 0, size * np.cos(angle), energies[1]])
    k = beam * (1 - isr)
    light = target - mass**2 / (2 * dot(target, k)) * k
    q2 = 2 * x * y * dot(target, k)
    across = np.array([np.cos(phi), np.sin(phi), 0, 0])
    across = across - dot(across, light) / dot(k, light) * k
    along = q2 / (2 * dot(k, light))
    share = 1 - y - along * mass**2 / (2 * dot(k, light))
    scattered = share * k + along * light + np.sqrt(q2 * share) * across
    quark = k - scattered + x * target
    outgoing = outgoing or lepton
    rows = [
        Row(lepton, 4, beam),
        Row(hadron, 4, target),
        Row(lepton, 21, k, (0,)),
        Row(2, 21, x * target, (1,)),
        Row(outgoing, 23 if fsr else 1, scattered, (2, 3)),
        Row(jet, 1, quark, (2, 3)),
        Row(2112, 1, (1 - x) * target, (1,)),
    ]
    if isr:
        rows.append(Row(22, 1, isr * beam, (0,)))
    if fsr:
        rows += [Row(outgoing, 1, (1 - fsr) * scattered, (4,)), Row(22, 1, fsr * scattered, (4,))]
    return rows


def record_of(events):
    rows = [row for event in events for row in event]
    mothers = np.array([[*row.mothers, -1, -1][:2] for row in rows]).T
    codes = np.array([row[:2] for row in rows]).T
    return Record(np.cumsum([0, *map(len, events)]), np.array([row.p for row in rows]).T, *codes, *mothers)


def particles_of(events):
    """From (pdg, charge, four-momentum) for each particle of each event."""
    rows = [row for event in events for row in event]
    momentum = np.array([row[2] for row in rows]).reshape(-1, 4).T
    offsets = np.cumsum([0, *map(len, events)])
    return Particles(offsets, momentum, [row[1] for row in rows], [row[0] for row in rows])


def hepmc_events(events, weights=None, cross_sections=None, numbers=None, unit="GEV", names=("nominal",)):
    run = pyhepmc.GenRunInfo()
    run.weight_names = list(names)
    for index, rows in enumerate(events):
        event = pyhepmc.GenEvent(run, pyhepmc.Units.GEV, pyhepmc.Units.MM)
        event.event_number = index + 1 if numbers is None else numbers[index]
        event.weights = [1.0] if weights is None else np.ravel(weights[index]).tolist()
        made = [pyhepmc.GenParticle(tuple(row.p), row.pdg, row.status) for row in rows]
        for particle in made:
            event.add_particle(particle)
        for mothers in dict.fromkeys(row.mothers for row in rows if row.mothers):
            vertex = pyhepmc.GenVertex()
            for mother in mothers:
                vertex.add_particle_in(made[mother])
            for row, particle in zip(rows, made, strict=True):
                if row.mothers == mothers:
                    vertex.add_particle_out(particle)
            event.add_vertex(vertex)
        if cross_sections is not None:
            event.cross_section = pyhepmc.GenCrossSection()
            event.cross_section.set_cross_section(*[*np.ravel(cross_sections[index]), 0.1][:2])
        event.set_units(getattr(pyhepmc.Units, unit), pyhepmc.Units.MM)
        yield event


def write_hepmc(path, events, version=3, **details):
    """By HepMC's own writer."""
    with pyhepmc.open(path, "w", format=f"hepmc{version}") as file:
        for event in hepmc_events(events, **details):
            file.write(event)
    return path


def write_hepmc_tree(path, events, weight_names=()):
    """HepMC's own flattening of pyhepmc events, under the branch names of its WriterRootTree."""
    columns = {}
    for event in events:
        data = pyhepmc.GenEventData()
        event.write_data(data)
        entry = {f"particles.{name}": data.particles[name] for name in ("pid", "status")}
        entry |= {
            f"particles.momentum.m_v{i + 1}": data.particles[c] for i, c in enumerate(("px", "py", "pz", "e"))
        }
        entry |= {name: getattr(data, name) for name in ("links1", "links2", "weights", "event_number")}
        entry |= {"momentum_unit": int(data.momentum_unit)}
        entry |= {
            "attribute_name": list(data.attribute_name),
            "attribute_string": list(data.attribute_string),
        }
        for name, value in entry.items():
            columns.setdefault(name, []).append(np.asarray(value).tolist())
    # uproot cannot write lists of strings into a TTree.
    columns = {name: ak.Array(column) for name, column in columns.items() if "attribute" not in name}
    if weight_names:
        columns["weight_names"] = ak.Array([list(weight_names)] * len(columns["weights"]))
        return write_rntuple(path, columns, name="hepmc3_tree")
    return write_tree(path, "hepmc3_tree", columns)


def write_tree(path, name, columns, copies=1):
    with uproot.recreate(path) as file:
        tree = file.mktree(name, {branch: column.type.content for branch, column in columns.items()})
        for _ in range(copies):
            for start in range(0, len(next(iter(columns.values()))), 500):
                tree.extend({branch: column[start : start + 500] for branch, column in columns.items()})
    return path


def write_rntuple(path, columns, copies=1, name="events"):
    """Dotted names become members of one list of records per collection, as podio writes them."""

    def nested(flat, depth):
        groups = {}
        for name, column in flat.items():
            head, _, tail = name.partition(".")
            groups.setdefault(head, {})[tail] = column
        fields = {head: group[""] if "" in group else nested(group, 2) for head, group in groups.items()}
        return ak.zip(fields, depth_limit=depth)

    table = nested(columns, 1)
    with uproot.recreate(path) as file:
        ntuple = file.mkrntuple(name, table.layout.form)
        for _ in range(copies):
            for start in range(0, len(table), 500):
                ntuple.extend(ak.to_packed(table[start : start + 500]))
    return path


# The heading and the particles' columns, as each generator's source prints them.
HEADINGS = {
    "PYTHIA": "I, ievent, genevent, subprocess, nucleon,     targetparton, xtargparton, beamparton, "
    "xbeamparton, thetabeamprtn, truey, trueQ2, truex, trueW2, trueNu, leptonphi, s_hat, t_hat, u_hat, "
    "pt2_hat, Q2_hat, F2, F1, R, sigma_rad, SigRadCor, EBrems, photonflux, t-diff, nrTracks",
    "DJANGOH": "I, ievent, IChannel, process, subprocess, nucleon, struckparton, partontrck, Y, Q2, X, W2, "
    "NU, trueY, trueQ2, trueX, trueW2,trueNu, SIGtot, errSIGtot, D, F1NC, F3NC, G1NC,G3NC, A1NC, F1CC, "
    "F3CC, G1CC, G5CC, nrTracks, status",
    "RAPGAP": "I, ievent, genevent, subprocess, idir, idisdif,   c.s., sigma(c.s.), s, q2, y, xgam, xpr, "
    "Pt_hat, pt2_hat,   s_hat, t, x_pom, s_hat, z, x, phi, nrTracks",
    "BEAGLE": "I, ievent, genevent, lepton, Atarg, Ztarg, pzlep,pztarg,  pznucl, crang, crori, subprocess, "
    "nucleon, truey, trueQ2, truex, EBrems, b, Nwound, User1, nrTracks",
    "SARTRE": "I, ievent, genevent, truet, trueQ2, truex, truey, trueW2, trueNu, truexpom, s_cm, pol",
    "DEMP": "I, ievent, nParticles, weight",
}
RULE = " " + "=" * 44


def lund_event(x=0.05, y=0.4, *, isr=0.0, fsr=0.0, **details):
    """As DJANGOH lists it: the boson, the lepton and any photon all have the beam for their mother."""
    beam, target, k, _, scattered, *hadrons = dis_event(x, y, isr=isr, **details)[:7]
    rows = [
        beam._replace(status=21),
        target._replace(status=21),
        Row(23, 21, k.p - scattered.p, (0,)),
        Row(scattered.pdg, 1, (1 - fsr) * scattered.p, (0,)),
        *(Row(22, 1, p, (0,)) for p in (isr * beam.p, fsr * scattered.p) if p[3]),
    ]
    return rows + [hadron._replace(mothers=(1,)) for hadron in hadrons]


def signed_mass(p):
    return np.copysign(np.sqrt(abs(dot(p, p))), dot(p, p))


def fortran_text(events, generator="PYTHIA", **values):
    """`values` go into the events' first lines, by the heading's names: one for all, or one for each."""
    values = {"status": 0, "EBrems": 0} | values
    names = HEADINGS[generator].replace(",", " ").split()
    lines = [f"  {generator} EVENT FILE ", RULE, HEADINGS[generator], RULE]
    lines += ["  I  K(I,1)  K(I,2)  K(I,3)  K(I,4)  K(I,5)  P(I,1)  P(I,2)  P(I,3)  P(I,4)  P(I,5)", RULE]
    for number, rows in enumerate(events, 1):
        whole = {"I": 0, "ievent": number, "nrTracks": len(rows)}
        own = {name: np.broadcast_to(value, len(events))[number - 1] for name, value in values.items()}
        whole["nrTracks"] += generator == "BEAGLE" and bool(own["EBrems"] > 0)
        words = (f"{whole[n]:6d}" if n in whole else f"{own.get(n, 0.5):18.10E}" for n in names)
        lines += [" ".join(words), RULE]
        for line, row in enumerate(rows, 1):
            mother, ion = row.mothers[0] + 1 if row.mothers else 0, row.pdg > 10**9
            links = [0, mother, 0, 0] if generator == "BEAGLE" else [mother, 0, 0]
            more = [row.pdg // 10 % 1000, row.pdg // 10_000 % 1000, 0] if generator == "BEAGLE" else []
            words = [
                f"{line:6d} {row.status:6d} {80000 if ion else row.pdg:10d}",
                *(f"{n:8d}" for n in links),
            ]
            words += [f"{value:15.6f}" for value in (*row.p, signed_mass(row.p), 0, 0, 0)]
            lines.append(" ".join([*words, *(f"{n * ion:8d}" for n in more)]) + " ")
        lines.append(" =============== Event finished ===============")
    return "\n".join([*lines, ""]).encode()


def eictree_columns(events, **per_event):
    def member(value, dtype):
        return ak.values_astype(ak.Array([[value(row) for row in rows] for rows in events]), dtype)

    columns = {f"particles.p{c}": member(lambda row, i=i: row.p[i], np.float64) for i, c in enumerate("xyz")}
    columns |= {
        "particles.m": member(lambda row: signed_mass(row.p), np.float32),
        "particles.KS": member(lambda row: row.status, np.int32),
        "particles.id": member(lambda row: row.pdg, np.int32),
        "particles.orig": member(lambda row: row.mothers[0] + 1 if row.mothers else 0, np.uint16),
        "number": ak.Array(np.arange(1, len(events) + 1)),
    }
    return columns | {name: ak.Array(np.full(len(events), value)) for name, value in per_event.items()}


def events_of(record):
    """The reverse of `record_of`."""
    rows = [
        Row(int(pdg), int(status), p, tuple(int(m) for m in mothers if m >= 0))
        for pdg, status, p, *mothers in zip(
            record.pdg, record.status, record.momentum.T, record.mother1, record.mother2, strict=True
        )
    ]
    return [rows[start:stop] for start, stop in pairwise(record.offsets)]


def delphes_columns(path):
    wanted = {
        "Event": "Number Weight CrossSection",
        "Particle": "PID Status M1 M2 Px Py Pz Mass",
        "EFlowTrack": "PT Eta Phi Charge",
        "EFlowPhoton": "E Eta Phi",
        "EFlowNeutralHadron": "E Eta Phi",
    }
    with uproot.open(path) as file:
        names = [f"{branch}.{leaf}" for branch, leaves in wanted.items() for leaf in leaves.split()]
        return {name: file["Delphes"][name].array() for name in names}


def edm4eic_columns(delphes, year):
    """Delphes columns under EDM4eic's names, with the types of the 2024 or the 2026 layout."""
    real, whole = (np.float32, np.int32) if year == 2024 else (np.float64, np.uint64)
    mothers = ak.concatenate([delphes[f"Particle.M{i}"][..., None] for i in "12"], axis=2)
    mothers = mothers[mothers >= 0]
    counts = ak.num(mothers, axis=2)
    end = ak.Array([np.cumsum(event).tolist() for event in counts.tolist()])
    columns = {
        "EventHeader.eventNumber": ak.values_astype(delphes["Event.Number"], whole),
        "EventHeader.weight": ak.values_astype(delphes["Event.Weight"], real),
        "MCParticles.PDG": delphes["Particle.PID"],
        "MCParticles.generatorStatus": delphes["Particle.Status"],
        "MCParticles.mass": ak.values_astype(delphes["Particle.Mass"], np.float64),
        **{f"MCParticles.momentum.{c}": ak.values_astype(delphes[f"Particle.P{c}"], real) for c in "xyz"},
        "MCParticles.parents_begin": ak.values_astype(end - counts, np.uint32),
        "MCParticles.parents_end": ak.values_astype(end, np.uint32),
        "_MCParticles_parents.index": ak.flatten(mothers, axis=2),
    }
    kinds = []
    for kind, pdg in (("EFlowTrack", 0), ("EFlowPhoton", 22), ("EFlowNeutralHadron", 2112)):
        eta, phi = (ak.values_astype(delphes[f"{kind}.{angle}"], np.float64) for angle in ("Eta", "Phi"))
        pt = delphes[f"{kind}.E"] / np.cosh(eta) if pdg else delphes[f"{kind}.PT"]
        reals = {
            "momentum.x": pt * np.cos(phi),
            "momentum.y": pt * np.sin(phi),
            "momentum.z": pt * np.sinh(eta),
        }
        reals |= {"energy": pt * np.cosh(eta), "charge": 0 * pt if pdg else delphes[f"{kind}.Charge"]}
        index = ak.local_index(pt)
        kinds.append(
            {name: ak.values_astype(column, np.float32) for name, column in reals.items()}
            | {"PDG": ak.values_astype(0 * index + pdg, np.int32)}
        )
    for name in kinds[0]:
        columns[f"ReconstructedParticles.{name}"] = ak.concatenate([kind[name] for kind in kinds], axis=1)
    index = ak.values_astype(ak.local_index(columns["ReconstructedParticles.PDG"]), np.uint32)
    columns["ReconstructedParticles.clusters_begin"] = index
    columns["ReconstructedParticles.clusters_end"] = index + np.uint32(1)
    return columns


def assert_same_events(found, expected, rtol=0.0, atol=0.0):
    assert found.beams == expected.beams
    columns = found.columns()
    assert columns.keys() == expected.columns().keys()
    for name, column in expected.columns().items():
        if name.endswith("particles"):
            assert ak.array_equal(ak.num(columns[name]), ak.num(column))
        else:
            np.testing.assert_allclose(columns[name], column, rtol=rtol, atol=atol, err_msg=name)
