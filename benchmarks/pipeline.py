"""The processor against bare uproot, and the cost of systematic variations."""

import tempfile
from pathlib import Path

from harness import cpu_seconds, reference_data, report

import uproot  # isort: skip

import dis_framework as disfw

COLUMNS = ["lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt", "true_x", "true_y", "true_q2", "weight"]
MEASUREMENTS = {
    "x": {"truth": {"x": {"bins": 10, "range": [0.004, 0.5], "log": True}}},
    "y": {"truth": {"y": {"bins": 10, "range": [0.01, 0.8], "log": True}}},
}


def against_uproot(folder, count=4_000_000):
    events = disfw.simulate(count, "27.6x920", q2_min=200, detector="zeus-gaussian", seed=5)
    path, columns = folder / "events.root", events.columns()
    disfw.write(path, disfw.Events.from_columns(events.beams, **{name: columns[name] for name in COLUMNS}))

    def read():
        with uproot.open(path, array_cache=None) as file:
            for _ in file["events"].iterate(step_size=500_000, library="np"):
                pass

    analysis = disfw.Analysis(samples={"mc": {"files": path}}, methods=["da"], measurements=MEASUREMENTS)
    bare, ours = cpu_seconds(read), cpu_seconds(lambda: disfw.run(analysis))
    detail = f"{count / ours / 1e6:.1f} against {count / bare / 1e6:.1f} million events/s"
    report("da with x and y responses / bare uproot, rate", bare / ours, at_least=0.5, detail=detail)


def variations(folder, copies=10):
    content = (reference_data() / "samples/hera_27.6x920_delphes_h1.root").read_bytes()
    for number in range(copies):
        (folder / f"delphes{number}.root").write_bytes(content)
    kinds = 3 * ["lepton_energy", "hadron_energy", "lepton_theta"] + ["hadron_energy"]
    systematics = {f"s{n}": {"kind": kind, "size": 0.001 * (n + 1)} for n, kind in enumerate(kinds)}
    methods = ["el", "da", "isigma"]
    nominal = disfw.Analysis(
        samples={"mc": {"files": folder / "delphes*"}}, methods=methods, measurements=MEASUREMENTS
    )
    plain, varied = (
        cpu_seconds(lambda analysis=analysis: disfw.run(analysis).measurements)
        for analysis in (nominal, nominal.replace(systematics=systematics))
    )
    detail = f"each up and down, three methods, {2000 * copies:,} events; nominal {plain:.2f} s"
    report("ten systematics / nominal run on Delphes, time", varied / plain, at_most=6, detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        against_uproot(Path(scratch))
        variations(Path(scratch))
