"""What it costs to spread events over nearby bins, against the same run with each in one bin."""

import tempfile
from pathlib import Path

from harness import cpu_seconds, report

import dis_framework as disfw

BEAMS, OPTIONS = "27.6x920", {"q2_min": 100, "detector": "zeus-gaussian"}
SYSTEMATICS = {
    "lepton energy": {"kind": "lepton_energy", "size": 0.005},
    "lepton angle": {"kind": "lepton_theta", "size": 0.001},
    "hadron energy": {"kind": "hadron_energy", "size": 0.01},
}
TRUTH = {"x": {"per_decade": 5, "range": [0.0025, 0.63]}, "q2": {"per_decade": 5, "range": [158, 10_000]}}


def cost(what, file, methods, systematics):
    """From the file to the unfolded results. The methods are trained already, as that would hide the cost."""

    def seconds(spread):
        analysis = disfw.Analysis(
            methods=methods,
            samples={"mc": {"files": file}},
            selection={"delta": [44, 66], "y": [0.01, 0.9]},
            measurements={"sigma_r": {"truth": TRUTH, "spread": spread}},
            systematics=systematics,
        )
        return cpu_seconds(lambda: repr(disfw.run(analysis, executor="iterative")))

    whole, spread = seconds(False), seconds(True)
    detail = f"{spread:.2f} s against {whole:.2f} s"
    report(f"{what}: spread / whole events, time", spread / whole, at_most=2, detail=detail)


if __name__ == "__main__":
    training = disfw.simulate(100_000, BEAMS, seed=1, **OPTIONS)
    kf, dnn = ({"method": disfw.train(training, name), "label": name} for name in ("kf", "dnn"))
    with tempfile.TemporaryDirectory() as scratch:
        for count in (20_000, 1_000_000):
            disfw.write(
                path := Path(scratch) / f"{count}.root", disfw.simulate(count, BEAMS, seed=2, **OPTIONS)
            )
            cost(f"{count:,} events, dnn", path, [dnn], {})
            cost(f"{count:,} events, kf and dnn, three systematics", path, [kf, dnn], SYSTEMATICS)
            cost(
                f"{count:,} events, el, da and isigma, three systematics",
                path,
                ["el", "da", "isigma"],
                SYSTEMATICS,
            )
