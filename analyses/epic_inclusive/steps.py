"""The median error of `best` as the study gains its parts, and how stable `best` is between two seeds."""

import argparse
from pathlib import Path

import numpy as np
from pseudo_experiments import MEASUREMENT, run_on, simplified, simulated

import dis_framework as disfw
from dis_framework.results.shift_summary import HEADER, shift_rows

STEPS = {
    "Classical methods, whole events, shifts as they come": {},
    "Events spread": {"spread": True},
    "Shifts smoothed": {"spread": True},
    "With `kf` and `dnn`": {"spread": True, "learned": True},
    "Calibrated, classical methods": {"spread": True, "calibrate": True},
    "Calibrated, with `kf` and `dnn`": {"spread": True, "learned": True, "calibrate": True},
}
UNSMOOTHED = 2  # steps


def own_errors(spectrum):
    """Relative, and without the luminosity and the point-to-point error, which no method can change."""
    fixed = spectrum.shifts["luminosity"] ** 2 + spectrum.covariances["point to point"].diagonal()
    return np.sqrt(spectrum.errors**2 - fixed) / spectrum.values


def median(spectrum):
    return f"{np.median(own_errors(spectrum)):.2%}"


def methods_by_bin(result):
    best = result[MEASUREMENT, "best"]
    return dict(zip(map(tuple, best.events.binning.lower), best.methods, strict=True))


def steps(study, events, other_events):
    print("| Step | Bins | Median error | Mean, with none above 5% | With another seed | Same method in |")
    for number, (step, parts) in enumerate(STEPS.items()):
        analysis = simplified(study, **parts).replace(smooth_shifts=number >= UNSMOOTHED)
        results = [run_on(analysis, each) for each in (events, other_events)]
        spectrum, other = (result[MEASUREMENT, "best"].spectrum for result in results)
        one, two = map(methods_by_bin, results)
        same = np.mean([one[corner] == two[corner] for corner in one.keys() & two.keys()])
        mean = np.mean(np.minimum(own_errors(spectrum), 0.05))
        print(
            f"| {step} | {len(one)} | {median(spectrum)} | {mean:.2%} | {median(other)} | {same:.0%} |",
            flush=True,
        )


def whole_study(study, events):
    """Each method with all parts, and then the shifts and their noise with the scales as declared."""
    result = run_on(study, events)
    print("| Method | Bins | Median error | Bins that it serves |")
    for method in [*result.analysis.labels, "best"]:
        spectrum, served = result[MEASUREMENT, method].spectrum, result[MEASUREMENT, "best"].methods
        print(f"| `{method}` | {len(spectrum.values)} | {median(spectrum)} | {served.count(method)} |")
    for each in (result, run_on(study.replace(calibrate=False), events)):
        for row in [HEADER, *shift_rows(each[MEASUREMENT, "best"].spectrum)]:
            print("|", " | ".join(row), "|")


def limits(study, events):
    """What the calibrated error would be without each of its parts."""
    calibrated = simplified(study, spread=True, learned=True, calibrate=True)
    exact_angle = {name: each for name, each in calibrated.systematics.items() if each.kind != "lepton_theta"}
    cases = {
        "the angle's 1 mrad": {"systematics": exact_angle},
        "the floors on the scales": {"calibrate": {"lepton_floor": 0, "hadron_floor": 0}},
    }
    for part, changes in cases.items():
        result = run_on(calibrated.replace(**changes), events)
        print(f"without {part}: {median(result[MEASUREMENT, 'best'].spectrum)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=1.0, help="scales the number of simulated events")
    size, whole = (
        parser.parse_args().size,
        disfw.Analysis.from_file(Path(__file__).with_name("analysis.toml")),
    )
    sample = simulated(whole, size)
    steps(whole, sample, simulated(simplified(whole), size, seed=1000))
    whole_study(whole, sample)
    limits(whole, sample)
