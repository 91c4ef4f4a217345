"""Tables of particles and HIPO against their bare readers, LUND against a line loop, and their memory."""

import gzip
import tempfile
from pathlib import Path

import harness  # isort: skip
import awkward as ak
import numpy as np
import oxihipo
import pyarrow.parquet
import uproot
from particle_files import delphes_columns
from readers import bare_uproot, compare, compare_memory, compare_text

CLUSTER = 10_000  # events
CLAS12 = "10.6xfixed"


def written(path, kind, columns, clusters):
    """Each cluster repeats the events with momenta of its own, so that they compress as real ones do."""
    random, count = np.random.default_rng(1), len(next(iter(columns.values())))

    def cluster():
        rows = random.integers(count, size=CLUSTER)
        taken = {name: ak.to_packed(column[rows]) for name, column in columns.items()}
        factor = random.normal(1, 1e-3, CLUSTER).astype(np.float32)
        return {name: c * factor if "float" in str(c.type) else c for name, c in taken.items()}

    if kind == "Parquet":
        table = ak.concatenate([ak.Array(cluster()) for _ in range(clusters)])
        ak.to_parquet(table, path, row_group_size=CLUSTER, extensionarray=False)
        return path
    with uproot.recreate(path) as file:
        tree = (file.mktree if kind == "TTree" else file.mkrntuple)("events", cluster())
        for _ in range(clusters - 1):
            tree.extend(cluster())
    return path


def bare(path, kind, names):
    return ak.from_parquet(path, columns=names) if kind == "Parquet" else bare_uproot(path, "events", names)


def jagged_tables(data, folder):
    bank = oxihipo.open(data / "fixed/clas12_real_run5339.hipo").arrays("REC::Particle")
    tracks = {f"particles_{name}": bank[name] for name in ("px", "py", "pz", "pid", "charge")}
    delphes = delphes_columns(data / "samples/eic_18x275_delphes_athena.root")
    final = delphes["Particle.Status"] == 1
    both = {f"particles_{name}": delphes[f"EFlowTrack.{name}"] for name in ("PT", "Eta", "Phi", "Charge")}
    both |= {f"true_particles_{n}": delphes[f"Particle.{n}"][final] for n in ("Px", "Py", "Pz", "PID")}
    for what, columns, beams in (
        ("CLAS12's particles", tracks, CLAS12),
        ("EIC tracks and truth", both, "18x275"),
    ):
        for kind in ("TTree", "RNTuple", "Parquet"):
            small, large = (written(folder / f"{n}.table", kind, columns, n) for n in (3, 30))
            label = f"{what}, {kind}"
            compare(
                f"{label}: rate over the bare reader's",
                large,
                lambda arguments=(large, kind, list(columns)): bare(*arguments),
                0.6,
                beams=beams,
            )
            compare_memory(label, small, large, beams=beams)


def rows_of_hadrons(folder):
    random, paths = np.random.default_rng(2), []
    for count in (200_000, 2_000_000):
        event = np.repeat(np.arange(count), random.poisson(2, count) + 1)
        columns = {f"lepton_p{axis}": random.normal(1, 0.3, count)[event] for axis in "xyz"}
        columns |= {f"particles_p{axis}": random.normal(0, 1, len(event)) for axis in "xyz"}
        paths.append(folder / f"{count}.parquet")
        pyarrow.parquet.write_table(pyarrow.table({"event": event, **columns}), paths[-1], 100_000)
    compare_memory("One row per hadron, Parquet", *paths, beams=CLAS12)


def hipo_files(data, folder):
    """All banks are copied, with CLAS12's own compression. The peer reads only the columns that we read."""
    measured = {"REC::Particle": "pid px py pz charge status", "REC::Event": "helicity", "RUN::config": "run"}
    true = {"MC::Lund": "pid type parent px py pz mass", "MC::Event": "weight"}
    for name, banks, beams, copies in (
        ("clas12_real_run5339", measured, CLAS12, 30),
        ("clas12_geant4", measured | true, "10.5xfixed,d", 20),
    ):
        small, large = folder / "small.hipo", folder / "large.hipo"
        for path, count in ((small, copies), (large, 10 * copies)):
            path.unlink(missing_ok=True)
            oxihipo.open([data / f"fixed/{name}.hipo"] * count).skim(path, compression="lz4")
        keys = [f"{bank}/{column}" for bank, columns in banks.items() for column in columns.split()]
        compare(
            f"{name}.hipo: rate over oxihipo's",
            large,
            lambda path=large, keys=keys: oxihipo.open(path).arrays(filter_name=keys, threads=1),
            0.6,
            beams=beams,
        )
        compare_memory(f"{name}.hipo", small, large, beams=beams)


def line_loop(path):
    """Each event's particles as numbers, and the sum of its final state."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        for header in file:
            particles, px, py, pz, energy = [], 0.0, 0.0, 0.0, 0.0
            for _ in range(int(header.split()[0])):
                particle = tuple(map(float, next(file).split()))
                particles.append(particle)
                if particle[2] == 1:
                    px, py, pz = px + particle[6], py + particle[7], pz + particle[8]
                    energy += particle[9]


def lund_files(data, folder):
    text = (data / "fixed/clasdis.lund").read_bytes()
    compare_text("LUND", text, folder, "lund", 30, line_loop)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        jagged_tables(harness.reference_data(), Path(scratch))
        rows_of_hadrons(Path(scratch))
        hipo_files(harness.reference_data(), Path(scratch))
        lund_files(harness.reference_data(), Path(scratch))
