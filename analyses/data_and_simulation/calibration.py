"""The calibration on distortions that are not of its form, and the errors that it leaves."""

import runpy
from pathlib import Path

import numpy as np
from setting import analysis, arguments, as_data, common_bins, drawn, judged, pool

import dis_framework as disfw
from dis_framework.fill.plan import SampleSplit

METHODS = ["isigma", "kf", "dnn"]
RECORDED = 800_000
PRIORS = {
    "lepton energy": {"kind": "lepton_energy", "size": 0.01},
    "hadron energy": {"kind": "hadron_energy", "size": 0.02},
}
ANGLE = {"lepton angle": {"kind": "lepton_theta", "size": 0.001}}


def distortions(side):
    """By name, the factors on the lepton's energy, on Σ and on T."""
    energy, theta, phi = side["lepton_energy"], side["lepton_theta"], side["lepton_phi"]
    sigma, pt = np.maximum(side["hfs_sigma"], 0.1), np.maximum(side["hfs_pt"], 0.1)
    saturating, by_count = 1.06 - 0.06 * np.tanh(pt / 30), 0.93 + 0.001 * side["hfs_count"].clip(0, 50)
    by_azimuth, by_both = 1.04 + 0.02 * np.sin(2 * np.nan_to_num(side["hfs_phi"])), 0.95 + 0.03 * sigma / 55
    return {
        "lepton offset": (0.99 - 0.25 / energy, 1.03, 1.03),
        "saturating hadrons": (1.015, saturating, saturating),
        "Σ against T": (0.99, 0.94 + 0.1 / (1 + sigma), 1.0 + 0.01 * np.sqrt(pt / 20)),
        "crack and azimuths": (
            1 - 0.03 * (abs(theta - 2.2) < 0.06) + 0.01 * np.cos(phi),
            by_azimuth,
            by_azimuth,
        ),
        "kink and multiplicity": (1.01 + 0.03 * abs(theta - 2.3), by_count * by_both / 0.96, by_count),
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
        # As corrections, the curves keep their whole error in one source.
        result, _ = judged(disfw.calibrate(described.replace(accept=["balances", "copies"])).analysis)
        for method in METHODS:
            spectrum = result["sigma_r", method].events
            left, error = abs(spectrum.values / spectrum.truth - 1), scale_error(spectrum)
            within = f"{np.sum(left < 2 * error)} of {len(left)}"
            print(
                f"| {name} | {method} | {np.median(left):.2%} | {np.median(error):.2%} | {within} |",
                flush=True,
            )


def shares(simulation, source, random):
    """The scales' median error, as declared and as calibrated."""
    described = analysis(simulation, as_data(drawn(source, RECORDED / len(source), random)), methods=METHODS)
    declared, _ = judged(described.replace(systematics=PRIORS))
    fitted = [
        judged(disfw.calibrate(described.replace(systematics=PRIORS | more)).analysis)[0]
        for more in ({}, ANGLE)
    ]
    print("| Method | Declared | Calibrated | And with 1 mrad on the angle |")
    for method in METHODS:
        errors = [scale_error(declared["sigma_r", method].events, PRIORS)]
        errors += [scale_error(result["sigma_r", method].events) for result in fitted]
        print(f"| {method} | {' | '.join(f'{np.median(each):.2%}' for each in errors)} |", flush=True)


def scatter(simulation, source, random, count=100):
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
