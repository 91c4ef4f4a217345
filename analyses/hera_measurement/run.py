"""Compare σ_r with the theory that made the data, and again with each ingredient left out."""

from pathlib import Path

import numpy as np

import dis_framework as disfw


def left_out(analysis: disfw.Analysis) -> dict[str, disfw.Analysis]:
    """The analysis, by what it lacks."""
    samples = analysis.samples
    one_period = {name: dict(sample) | {"period": "all"} for name, sample in samples.items()}
    signal = {name: sample for name, sample in samples.items() if sample.role != "background"}
    systematics = {name: each for name, each in analysis.systematics.items() if each.kind != "background"}
    return {
        "nothing": analysis,
        "periods": analysis.replace(samples=one_period),
        "trigger": analysis.replace(corrections={}),
        "wrong charge": analysis.replace(samples=signal, systematics=systematics),
        "calibration": analysis.replace(calibrate=False),
    }


def measure(analysis: disfw.Analysis) -> tuple[disfw.Spectrum, list[str]]:
    """σ_r, and the findings that had to be accepted to see it."""
    try:
        result = disfw.run(analysis)
    except disfw.InputError as error:
        if not hasattr(error, "result"):
            raise
        result = error.result.redo(accept=[finding.name for finding in error.result.findings])
    return result["sigma_r", "isigma"].reduced, result.analysis.accept


def main() -> None:
    analysis = disfw.Analysis.from_file(Path(__file__).parent / "analysis.toml").replace(studies=False)
    print("| Left out | χ² / bins | Weighted mean of σ_r / ALLM97 | Median error | Stopped by |")
    print("|---|---|---|---|---|")
    for name, lacking in left_out(analysis).items():
        reduced, findings = measure(lacking)
        chi2 = disfw.compare(reduced, "allm97").chi2
        theory = disfw.on_theory(reduced, "allm97").values
        ratio = np.average(reduced.values / theory, weights=(theory / reduced.errors) ** 2)
        error = np.median(reduced.errors / reduced.values)
        bins = len(reduced.values)
        print(f"| {name} | {chi2:.1f} / {bins} | {ratio:.3f} | {error:.1%} | {', '.join(findings)} |")


if __name__ == "__main__":
    main()
