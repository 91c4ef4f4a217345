"""How often the verdict stops data that are right, and how often it stops a fault that matters."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
from setting import BEAMS, SYSTEMATICS, analysis, arguments, as_data, common_bins, drawn, judged, pool

import dis_framework as disfw

SIMULATED = 400_000
HADRONIC = ("hfs_sigma", "hfs_pt", "hfs_energy")
FLAT_COLUMNS = {
    "lepton_energy": "e_E",
    "lepton_theta": "e_theta",
    "lepton_phi": "e_phi",
    "true_q2": "true_Q2",
    **{"hfs_energy": "hfs_E", "hfs_count": "hfs_n", "cone_energy": "cone_E", "cone_count": "cone_n"},
    **{"photon_energy": "gam_E", "photon_eta": "gam_eta", "photon_phi": "gam_phi"},
    "true_e_gamma": "true_E_isr",
}


def log_uniform(random, low, high):
    return np.exp(random.uniform(np.log(low), np.log(high)))


def other_physics(truth, random):
    """Weights for other slopes, a bump in x, an F_L, another rate of radiation and other hadrons."""
    x, y, q2 = truth["x"], truth["y"], truth["q2"]
    weight = x ** random.uniform(-0.15, 0.15) * q2 ** random.uniform(-0.2, 0.2)
    weight *= 1 + random.uniform(-0.2, 0.2) * np.exp(
        -0.5 * (np.log(x / log_uniform(random, 0.01, 0.2)) / 0.7) ** 2
    )
    weight *= 1 - random.uniform(0, 0.3) * y**2 / (1 + (1 - y) ** 2)
    weight *= np.where(truth["e_gamma"] > 0.5, random.uniform(0.85, 1.15), 1)
    weight *= np.exp(random.uniform(-0.3, 0.3) * np.nan_to_num(truth["tau1b"]).clip(0, 1))
    return np.nan_to_num(weight * np.maximum(truth["hfs_count"], 1) ** random.uniform(-0.3, 0.3))


def false_alarms(simulation, source, random, count=200):
    """The right detector and other physics. Every second experiment declares no systematics."""
    stops, significant = Counter(), 0
    for number in range(count):
        weight, size = other_physics(source.truth, random), log_uniform(random, 20_000, 400_000)
        data = as_data(drawn(source, size * weight / weight.sum(), random))
        own = drawn(simulation, SIMULATED / len(simulation), random)
        result, findings = judged(analysis(own, data, systematics=SYSTEMATICS if number % 2 else {}))
        stops.update([tuple(findings)] if findings else [])
        differing = [test for test in result.verdict if test.where]
        significant += bool(differing)
        print(
            number,
            f"{size:,.0f} events",
            findings,
            [(t.subject, round(t.effect, 1)) for t in differing],
            flush=True,
        )
    print(f"Of {count}, {significant} differ significantly and {stops.total()} are stopped: {dict(stops)}")


def faults(side, random):
    """By kind: its size, the changed columns, and the events that are left."""
    count, every, sign = len(side["lepton_energy"]), slice(None), random.choice([-1, 1])

    def scaled(names, factor):
        return {name: side[name] * factor for name in names}

    def smearing(width):
        return np.maximum(1 + width * random.normal(size=count), 0.05)

    size = sign * log_uniform(random, 0.01, 0.05)
    yield "lepton scale", size, scaled(["lepton_energy"], 1 + size), every
    size = -sign * log_uniform(random, 0.02, 0.12)
    yield "hadron scale", size, scaled(HADRONIC, 1 + size), every
    size = log_uniform(random, 0.02, 0.1)
    yield "lepton resolution", size, scaled(["lepton_energy"], smearing(size)), every
    size = log_uniform(random, 0.1, 0.4)
    yield "hadron resolution", size, scaled(HADRONIC, smearing(size)), every
    size = sign * log_uniform(random, 0.003, 0.03)
    yield "lepton angle", size, {"lepton_theta": side["lepton_theta"] + size}, every
    size = log_uniform(random, 0.2, 2)  # GeV
    yield "noise", size, {"hfs_sigma": side["hfs_sigma"] + random.exponential(size, count)}, every
    size, start = log_uniform(random, 0.15, 1), random.uniform(-np.pi, np.pi)
    yield "dead in azimuth", size, {}, ~((side["lepton_phi"] - start) % (2 * np.pi) < size)
    size, start = log_uniform(random, 0.02, 0.1), random.uniform(1.8, 2.5)
    yield "dead in polar angle", size, {}, ~(abs(side["lepton_theta"] - start) < size / 2)
    limit = random.uniform(2.4, 2.6)
    yield "cut at large angles", limit, {}, ~(side["lepton_theta"] > limit)
    limit = random.uniform(0.9, 1.7)
    yield "cut at small angles", limit, {}, ~(side["lepton_theta"] < limit)


def largest_move(faulty, sound):
    """Of any reported bin by any method, in the errors of the sound result."""
    moves = []
    for method in faulty.outcomes("sigma_r"):
        one, other = common_bins(*(each["sigma_r", method].events for each in (faulty, sound)))
        moves.append(abs((one.values - other.values) / other.errors).max())
    return max(moves)


def planted(simulation, source, random, rounds=12):
    """Each round has new events and physics, and one fault of each kind."""
    matter, stopped = Counter(), Counter()
    for _ in range(rounds):
        weight, size = other_physics(source.truth, random), log_uniform(random, 50_000, 400_000)
        events = drawn(source, size * weight / weight.sum(), random)
        own = drawn(simulation, SIMULATED / len(simulation), random)
        sound, _ = judged(analysis(own, as_data(events)))
        for kind, amount, changed, kept in faults(events.measured, random):
            result, findings = judged(analysis(own, as_data(events, kept, **changed)))
            move = largest_move(result, sound)
            group = "two or more" if move >= 2 else "one to two" if move >= 1 else "under one"
            for key in (kind, group), ("all", group):
                matter[key] += 1
                stopped[key] += bool(findings)
            tests = [(t.subject, round(t.effect, 1)) for t in result.verdict if t.where]
            print(
                f"{len(events):,} events, {kind} {amount:.3g}: {move:.1f} errors", findings, tests, flush=True
            )
    print("| Fault | Largest move in errors | Planted | Stopped |")
    for key in sorted(matter):
        print(f"| {' | '.join(key)} | {matter[key]} | {stopped[key]} |")


def other_generators():
    """Vincia's shower against Pythia's default, through a detector simulation that is not ours."""
    folder = Path(os.environ["DISFW_REFERENCE_DATA"]) / "samples"
    simulation, vincia = (
        disfw.read(folder / f"hera_27.6x920_h1_flat{suffix}.parquet", beams=BEAMS, columns=FLAT_COLUMNS)
        for suffix in ("", "_vincia")
    )
    simulation = simulation.with_origin(cross_section=2668.0, generated=len(simulation))
    data = as_data(vincia.with_origin(cross_section=2695.0))
    truth = {"x": {"per_decade": 4, "range": [0.0056, 0.32]}, "q2": [400, 700, 1500, 5000]}
    changes = {"selection": {"q2": {"min": 380}, "y": [0.03, 0.8], "delta": [45, 65]}, "systematics": {}}
    for methods in (["el", "da", "isigma"], ["isigma", "kf", "dnn"]):
        described = analysis(
            simulation, data, methods=methods, measurements={"sigma_r": {"truth": truth}}, **changes
        )
        result, findings = judged(described)
        print(
            methods,
            findings,
            [(t.subject, f"{t.p_value:.1g}", round(t.effect, 1)) for t in result.verdict if t.where],
        )


if __name__ == "__main__":
    given = arguments(__doc__, ["physics", "faults", "vincia"])
    if given.study == "vincia":
        other_generators()
    else:
        study = false_alarms if given.study == "physics" else planted
        study(pool(given.folder, "mc"), pool(given.folder, "pool"), np.random.default_rng(given.seed))
