"""The calibration on distortions that are not of its form, and the errors that it leaves."""

import runpy
from pathlib import Path

import numpy as np
from setting import analysis, arguments, as_data, common_bins, drawn, judged, pool

from dis_framework.fill.plan import SampleSplit

METHODS = ["isigma", "kf", "dnn"]
RECORDED = 800_000
PRIORS = {
    "lepton energy": {"kind": "lepton_energy", "size": 0.01},
    "hadron energy": {"kind": "hadron_energy", "size": 0.02},
}


def distortions(side):
    """By name, the factors on the lepton's energy, on Σ and on T."""
    energy, theta, phi = side["lepton_energy"], side["lepton_theta"], side["lepton_phi"]
    sigma, pt = np.maximum(side["hfs_sigma"], 0.1), np.maximum(side["hfs_pt"], 0.1)
    by_pt, by_count = (
        0.97 - 0.03 * np.exp(-pt / 20),
        1.02 + 0.02 * np.sqrt(side["hfs_count"].clip(0, 60) / 25),
    )
    by_azimuth, by_lepton = (
        1.04 + 0.02 * np.sin(2 * np.nan_to_num(side["hfs_phi"])),
        0.96 + 0.01 * np.cos(theta),
    )
    crack = 1 - 0.03 * (abs(theta - 2.2) < 0.06) + 0.01 * np.cos(phi)
    return {
        "lepton leakage": (1.025 - 0.012 * np.sqrt(energy / 27), 0.965, 0.965),
        "hadron thresholds": (0.985, by_pt, by_pt),
        "Σ against T": (1.01, 1.05 - 0.02 * sigma / 55, 0.98 + 0.01 * np.tanh(pt / 20 - 1)),
        "two calorimeters": (0.98 + 0.012 * (theta < 1.9) + 0.005 * np.sin(3 * phi), by_lepton, by_lepton),
        "multiplicity and a wave": (0.99 + 0.005 * np.cos(4 * theta), by_count, by_count),
        "a narrow crack": (crack, by_azimuth, by_azimuth),
    }


def distorted(events, factors):
    """Data that keep their truth. What follows an energy scale follows the distortion."""
    side, (lepton, sigma, pt) = events.measured, (np.nan_to_num(factor, nan=1.0) for factor in factors)
    by_column = {"lepton_energy": lepton, "cone_energy": lepton, "hfs_sigma": sigma}
    by_column |= dict.fromkeys(["hfs_pt", "hfs_energy", "photon_energy"], pt)
    return {"role": "data", "events": events.with_columns(**{n: side[n] * f for n, f in by_column.items()})}


def chi2(spectrum):
    """Against the truth, per bin."""
    residuals = spectrum.values - spectrum.truth
    return residuals @ np.linalg.solve(spectrum.covariance, residuals) / len(residuals)


def closure(simulation, source, random):
    """Independent data. Without the calibration, the errors hold no scale."""
    events = drawn(source, RECORDED / len(source), random)
    print("| Distortion | The fit's χ² per bin | Stopped by | Before: " + ", ".join(METHODS) + " | After |")
    for name, factors in distortions(events.measured).items():
        described = analysis(simulation, distorted(events, factors), methods=METHODS, systematics={})
        (before, _), (after, findings) = judged(described), judged(described.replace(calibrate=True))
        columns = [", ".join(f"{chi2(r['sigma_r', m].events):.2f}" for m in METHODS) for r in (before, after)]
        fit = after.calibration.after / after.calibration.ndf
        print(f"| {name} | {fit:.2f} | {', '.join(findings)} | {' | '.join(columns)} |", flush=True)


def scale_error(spectrum, names=()):
    """Relative, from a calibration or from some systematics."""
    variances = sum(spectrum.shifts[name] ** 2 for name in names)
    if "calibration" in spectrum.covariances:
        variances = variances + spectrum.covariances["calibration"].diagonal()
    return np.sqrt(variances) / spectrum.values


def bias(simulation):
    """The data are the response's own events, distorted, so that next to no fluctuation hides a bias."""
    settings = {"methods": METHODS, "systematics": {}, "accept": ["copies"]}
    split = {"training": 0.2, "max_training_events": len(simulation)}
    events = drawn(
        simulation, ~SampleSplit(training=0.2).in_training_set(simulation), np.random.default_rng(0)
    )
    print("| Distortion | Method | Median bias | Median error of the calibration | Bins within two of it |")
    for name, factors in distortions(events.measured).items():
        described = analysis(simulation, distorted(events, factors), split=split, **settings)
        result, _ = judged(described.replace(calibrate=True))
        for method in METHODS:
            spectrum = result["sigma_r", method].events
            left, error = abs(spectrum.values / spectrum.truth - 1), scale_error(spectrum)
            within = f"{np.sum(left < 2 * error)} of {len(left)}"
            print(
                f"| {name} | {method} | {np.median(left):.2%} | {np.median(error):.2%} | {within} |",
                flush=True,
            )


def shares(simulation, source, random):
    """The scales' median error, as declared and as calibrated, for data with the right detector."""
    data = distorted(drawn(source, RECORDED / len(source), random), (1, 1, 1))
    described = analysis(simulation, data, methods=METHODS, systematics=PRIORS)
    (declared, _), (fitted, _) = judged(described), judged(described.replace(calibrate=True))
    print("| Method | Statistical | Declared | Calibrated | χ² per bin |")
    for method in METHODS:
        before, after = declared["sigma_r", method].events, fitted["sigma_r", method].events
        errors = before.statistical_errors / before.values, scale_error(before, PRIORS), scale_error(after)
        print(f"| {method} | {' | '.join(f'{np.median(each):.2%}' for each in errors)} | {chi2(after):.2f} |")


def scatter(simulation, source, random, count=60):
    """Whether the source "data" allows for the calibration that the same events have made."""
    described = analysis(simulation, {"role": "data"}, methods=["el", "isigma"], systematics={})
    spectra = {method: [] for method in described.labels}
    for _ in range(count):
        data = as_data(drawn(source, 0.05, random))
        samples = {"mc": {"events": simulation}, "data": data}
        result, _ = judged(described.replace(samples=samples, calibrate=True, further_quantities=[]))
        for method, each in spectra.items():
            each.append(result["sigma_r", method].differential)
    for method, each in spectra.items():
        shared = each[0]
        for other in each[1:]:
            shared, _ = common_bins(shared, other)
        each = [list(common_bins(shared, other))[1] for other in each]
        errors = np.sqrt(np.mean([one.covariances["data"].diagonal() for one in each], axis=0) * 0.95)
        ratios = np.std([one.values for one in each], axis=0, ddof=1) / errors
        print(f"{method}: scatter/error {np.mean(ratios):.3f}, from {ratios.min():.2f} to {ratios.max():.2f}")


def djangoh():
    """The analysis of djangoh_closure, with the calibration on."""
    script = runpy.run_path(str(Path(__file__).parents[1] / "djangoh_closure/run.py"))
    for generator, count in script["EVENTS"].items():
        result, findings = judged(script["describe"](generator, count).replace(calibrate=True, studies=False))
        for method, outcome in result.measurements["sigma_r"].items():
            scale, error, per_bin = script["judge"](outcome.reduced)
            print(
                f"| {generator} | {method} | {scale:.3f} ± {error:.3f} | {per_bin:.2f} | {findings} |",
                flush=True,
            )


if __name__ == "__main__":
    given = arguments(__doc__, ["closure", "bias", "shares", "scatter", "djangoh"])
    if given.study == "djangoh":
        djangoh()
    elif given.study == "bias":
        bias(pool(given.folder, "mc"))
    else:
        study = {"closure": closure, "shares": shares, "scatter": scatter}[given.study]
        study(pool(given.folder, "mc"), pool(given.folder, "pool"), np.random.default_rng(given.seed))
