"""What spreading gains, whether it covers, what smoothing leaves of a shift, and how stable `best` is."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from setting import SYSTEMATICS, arguments, common_bins, pool

import dis_framework as disfw

TRAINING = 300_000  # events of the first pool, which serves nothing else here
CLASSICAL = ["el", "da", "isigma"]
FINE = {
    "x": {"per_decade": 5, "range": [10**-2.6, 10**-0.2]},
    "q2": {"per_decade": 5, "range": [10**2.2, 1e4]},
}
COARSE = {"x": {"per_decade": 4, "range": [0.0032, 0.32]}, "q2": [250, 400, 700, 1500, 5000]}
EFFICIENCY = 0.6  # of the simulation in `planted`, so that the other generator's may be higher


def trained(folder):
    events = pool(folder, "mc")[:TRAINING]
    side = events.measured
    delta = side["hfs_sigma"] + side["lepton_energy"] * (1 - np.cos(side["lepton_theta"]))
    return {name: disfw.train(events[(delta > 45) & (delta < 62)], name) for name in ("kf", "dnn")}


def run(samples, methods, truth=FINE, spread=None, **changes):
    """A projection, unless there are data."""
    settings = {
        "methods": methods,
        "samples": samples,
        "selection": {"delta": [45, 62], "y": [0.01, 0.9], "q2": {"min": 140}},
        "phase_space": {"y": [0.01, 0.9]},
        "measurements": {"m": {"truth": truth, "spread": spread}},
        "systematics": SYSTEMATICS,
        "projection": None if "data" in samples else {"luminosity": 30},
    }
    return disfw.run(disfw.Analysis(**settings | changes), executor="iterative")


def parts(events, sizes, random):
    """Samples with no event in common. Each stands for a generator that made just these."""
    rows = np.split(random.permutation(len(events)), np.cumsum(sizes))[:-1]
    cross_section = events.origin.cross_section
    return [events[np.sort(own)].with_origin(generated=len(own), cross_section=cross_section) for own in rows]


def labelled(models):
    return [{"method": model, "label": name} for name, model in models.items()]


def gain(events, folder, random):
    """Spread over whole events, in the median bin."""
    (simulation,) = parts(events, [800_000], random)
    methods = [*labelled(trained(folder)), *CLASSICAL]
    whole, spread = (run({"mc": {"events": simulation}}, methods, spread=each) for each in (False, True))
    print(
        "| Method | Bins | Statistical error | Its worst bin | Noise: " + " | ".join(SYSTEMATICS) + " | All |"
    )
    for method in whole.analysis.labels:
        before, after = common_bins(whole["m", method].events, spread["m", method].events)
        errors = after.statistical_errors / before.statistical_errors
        noise = np.array([after.shift_errors[name] / before.shift_errors[name] for name in SYSTEMATICS])
        ratios = " | ".join(f"{each:.2f}" for each in (*np.nanmedian(noise, axis=1), np.nanmedian(noise)))
        print(f"| `{method}` | {len(errors)} | {np.median(errors):.3f} | {errors.max():.2f} | {ratios} |")


@dataclass(frozen=True)
class Recorded:
    """A method's results, from the columns in which they were kept."""

    name: str
    OUTPUTS = ("x", "y", "q2", "sigma_ln_x", "sigma_ln_q2")

    def columns(self, kinematics):
        values = vars(kinematics) | kinematics.extras
        return {f"{self.name}_{output}": values[output] for output in self.OUTPUTS}

    def __call__(self, measured):
        own = {output: measured[f"{self.name}_{output}"] for output in self.OUTPUTS}
        return disfw.Kinematics(own.pop("x"), own.pop("y"), own.pop("q2"), extras=own)


def coverage(events, folder, random, count=200, simulated=250_000, recorded=100_000):
    """Both samples are drawn anew for each experiment, and the data's x and Q² are tilted."""
    models, true = trained(folder), events.truth
    for name, model in models.items():
        events = events.with_columns(**Recorded(name).columns(disfw.reconstruct(events, model)))
    methods = [*labelled({name: Recorded(name) for name in models}), "isigma"]

    def chance(true):
        return 0.6 + 0.2 * np.tanh(np.log(true["x"] / 0.02) / 2) + 0.15 * np.tanh(np.log(500 / true["q2"]))

    weights = chance(true) * ((true["y"] >= 0.01) & (true["y"] < 0.9)) * recorded / len(events)
    true_range = events.origin.q2_range
    pulls = defaultdict(lambda: defaultdict(list))
    for _ in range(count):
        simulation, source = parts(events, [simulated, recorded], random)
        data = source[random.random(recorded) < chance(source.truth)]
        data = disfw.Events.from_columns(data.beams, **data.measured)
        samples = {
            "mc": {"events": simulation},
            "data": {"role": "data", "events": data, "q2_range": true_range},
        }
        result = run(samples, methods, spread=True, systematics={}, accept=["balances", "inputs", "methods"])
        for method in result.analysis.labels:
            spectrum = result["m", method].events
            bins = spectrum.binning.index(true["x"], true["q2"])
            expected = np.bincount(bins, weights, len(spectrum.values) + 2)[1:-1]
            for corner, pull in zip(
                spectrum.binning.lower, (spectrum.values - expected) / spectrum.errors, strict=True
            ):
                pulls[method][tuple(corner)].append(pull)
    print("| Method | Bins reported half the time or more | Coverage | Worst bin | Pull: mean, width |")
    for method, by_bin in pulls.items():
        usual = [np.array(own) for own in by_bin.values() if len(own) >= count / 2]
        covered, every = [np.mean(abs(own) < 1) for own in usual], np.concatenate(usual)
        cells = f"{np.mean(covered):.1%} | {min(covered):.1%} | {every.mean():.2f}, {every.std():.2f}"
        print(f"| `{method}` | {len(usual)} | {cells} |")


def with_alternative(simulation, other, methods, truth):
    samples = {"mc": {"events": simulation}, "other": {"role": "alternative", "events": other}}
    systematics = SYSTEMATICS | {"generator": {"kind": "generator", "samples": ["other"]}}
    return run(samples, methods, truth, systematics=systematics)


def generator(events, folder, random, count=20):
    """The same generator with a quarter of the events: the median error with it, over that without."""
    methods, inflations = [*labelled(trained(folder))[1:], "da", "isigma"], defaultdict(list)
    for _ in range(count):
        result = with_alternative(*parts(events, [400_000, 100_000], random), methods, FINE)
        for smooth in (False, True):
            for method in result.analysis.labels:
                spectrum = result.redo(smooth_shifts=smooth)["m", method].events
                without = np.sqrt(spectrum.errors**2 - spectrum.shifts["generator"] ** 2)
                ratio = np.median(spectrum.errors / spectrum.values) / np.median(without / spectrum.values)
                inflations[method, smooth].append(ratio)
    for (method, smooth), ratios in inflations.items():
        above = np.count_nonzero(np.array(ratios) > 1.05)
        summary = f"median {np.median(ratios):.3f}, mean {np.mean(ratios):.3f}, largest {max(ratios):.2f}"
        print(f"{method}, smooth_shifts = {smooth}: {summary}, above 1.05 in {above} of {count}")


SHAPES = {
    "a constant": lambda x, q2: np.ones(len(x)),
    "a slope in ln Q²": lambda x, q2: np.tanh(np.log(q2 / 800) / 2),
    "a bump in ln x": lambda x, q2: np.exp(-0.5 * (np.log(x / 0.03) / 0.8) ** 2),
    "a wave in ln y": lambda x, q2: np.sin(1.5 * np.log(q2 / x)),
}


def planted(events, folder, random, count=20):
    """The other generator's efficiency gives a shift whose r.m.s. is twice the median noise."""

    def with_efficiency(sample, efficiency):
        is_found = random.random(len(sample)) < efficiency
        return sample.with_columns(lepton_energy=np.where(is_found, sample.measured["lepton_energy"], np.nan))

    def result_of(shift):
        simulation, other = parts(events, [400_000, 100_000], random)
        other = with_efficiency(other, EFFICIENCY / (1 + shift(other.truth["x"], other.truth["q2"])))
        return with_alternative(with_efficiency(simulation, EFFICIENCY), other, ["da"], COARSE)

    def in_bins(spectrum, shape):
        """Its mean in each bin."""
        x, q2, y = (events.truth[name] for name in ("x", "q2", "y"))
        bins = spectrum.binning.index(x, q2) * ((y > 0.01) & (y < 0.9))
        return (np.bincount(bins, shape(x, q2)) / np.bincount(bins))[1:]

    plain = result_of(lambda x, q2: 0)["m", "da"].events
    noise = np.median(plain.shift_errors["generator"] / plain.values)
    print(
        f"{len(plain.values)} bins, with a median noise of {noise:.1%}. The amplitude over the planted one:"
    )
    for name, shape in SHAPES.items():
        size, amplitudes = 2 * noise / np.sqrt(np.mean(in_bins(plain, shape) ** 2)), []
        for _ in range(count):
            result = result_of(lambda x, q2: size * shape(x, q2))  # noqa: B023
            for smooth in (True, False):
                spectrum = result.redo(smooth_shifts=smooth)["m", "da"].events
                expected, found = (
                    size * in_bins(spectrum, shape),
                    spectrum.shifts["generator"] / spectrum.values,
                )
                amplitudes.append(found @ expected / (expected @ expected))
        smoothed, raw = np.reshape(amplitudes, (count, 2)).T
        print(
            f"{name}: {smoothed.mean():.2f} ± {smoothed.std() / count**0.5:.2f}; unsmoothed {raw.mean():.2f}"
        )


def agreement(one, other):
    """The share of the bins that two `Best`s both report, in which they take the same method."""
    first, second = (
        dict(zip(map(tuple, best.events.binning.lower), best.methods, strict=True)) for best in (one, other)
    )
    return np.mean([first[corner] == second[corner] for corner in first.keys() & second.keys()])


def best(events, folder, random):
    """Between four simulations of 400,000 events, each of which trains its own methods."""
    samples = [{"mc": {"events": each}} for each in parts(events, [400_000] * 4, random)]
    for methods in ([*CLASSICAL, "esigma"], [*CLASSICAL, "esigma", "kf", "dnn"]):
        for kind, changes in (("projection", {}), ("pseudo-data", {"projection": None})):
            bests = [run(each, methods, **changes)["m", "best"] for each in samples]
            shares = [agreement(one, other) for n, one in enumerate(bests) for other in bests[:n]]
            print(f"{', '.join(methods)}; {kind}: {min(shares):.0%} to {max(shares):.0%}")


if __name__ == "__main__":
    studies = {each.__name__: each for each in (gain, coverage, generator, planted, best)}
    given = arguments(__doc__, studies)
    studies[given.study](pool(given.folder, "pool"), given.folder, np.random.default_rng(given.seed))
