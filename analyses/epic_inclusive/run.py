"""The analysis of analysis.toml as a plain script, which also writes the HEPData submission."""

import argparse
import math
from pathlib import Path

import dis_framework as disfw

SLICES = {  # the range in Q², and events
    "q2-1-10": (1.5, 10, 100_000),
    "q2-10-100": (10, 100, 100_000),
    "q2-100-1000": (100, 1000, 100_000),
    "q2-above-1000": (1000, math.inf, 20_000),
}


def describe(size=1.0):
    """`size` scales the number of events."""
    samples = {}
    for name, (low, high, events) in SLICES.items():
        limits = {"q2_min": low} | ({"q2_max": high} if high < math.inf else {})
        simulate = {"generator": "pythia", "events": round(size * events), **limits}
        samples[name] = {"simulate": simulate, "detector": "epic"}
    bins = {
        "x": {"per_decade": 5, "range": [3.981e-4, 0.631]},
        "q2": {"per_decade": 5, "range": [2.512, 2512]},
    }
    return disfw.Analysis(
        title="Inclusive neutral-current cross section at 10 × 130 GeV",
        beams=disfw.Beams(lepton=10, hadron=130, crossing_angle=-0.025),
        methods=["el", "da", "esigma", "dnn"],
        samples=samples,
        split={"max_training_events": 60_000},
        selection={"delta": [15, 24], "y": [0.01, 0.95]},
        phase_space={"y": [0.01, 0.95]},
        measurements={"sigma_r": {"truth": bins, "min_purity": 0.3}},
        systematics={
            "lepton energy": {"kind": "lepton_energy", "size": 0.005},
            "hadron energy": {"kind": "hadron_energy", "size": 0.01},
            "lepton angle": {"kind": "lepton_theta", "size": 0.001},
            "luminosity": {"kind": "luminosity", "size": 0.01},
        },
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).with_name("results"))
    parser.add_argument("--size", type=float, default=1.0, help="scales the number of events")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    result = disfw.run(describe(arguments.size), arguments.output, workers=arguments.workers, progress=True)
    disfw.export_hepdata(result, arguments.output / "submission.tar.gz", method="dnn")
    print(result)
