"""The kinematic fit's speed against per-event MIGRAD, or with --accuracy its agreement with references."""

import sys

from harness import cpu_seconds, report

import dis_framework as disfw

BEAMS = disfw.Beams(27.5, 920)
EVENTS = 1_000_000
MIGRAD_EVENTS = 2000


def simulated(count, seed):
    return disfw.simulate(count, BEAMS, q2_min=400, detector="zeus-gaussian", seed=seed)


def speed():
    import fit_reference as reference

    events, trained = simulated(EVENTS, 1), disfw.train(simulated(100_000, 2), "kf")
    rows = reference.rows(events[:MIGRAD_EVENTS])

    def by_migrad():
        for data in rows:
            for start in reference.two_starts(data):
                reference.migrad(data, *start)

    baseline = MIGRAD_EVENTS / cpu_seconds(by_migrad)
    for what, target, method, options in (
        ("kf mode", 500, "kf", {"detector": "zeus-gaussian", "estimator": "mode"}),
        ("kf posterior mean", 100, "kf", {"detector": "zeus-gaussian"}),
        ("trained kf", 50, trained, {}),
    ):
        rate = EVENTS / cpu_seconds(lambda m=method, o=options: disfw.reconstruct(events, m, **o))
        detail = f"{rate:,.0f} against {baseline:,.0f} events/s"
        report(f"{what} / per-event iminuit", rate / baseline, at_least=target, detail=detail)


def accuracy():
    import fit_reference as reference

    events = reference.demanding_events(2000)
    shortfall = reference.mode_shortfall(events)
    what = "modes of 2,000 that lie 0.01 or more below the best of eight MIGRAD runs"
    report(what, (~(shortfall < 0.01)).sum(), at_most=10, detail=f"worst {shortfall.max():.2g}")
    errors = abs(reference.mean_errors(events, reference.brute_force(events))).max(axis=1)
    what = "means of 2,000 that lie 0.1 σ or more from brute force"
    report(what, (~(errors < 0.1)).sum(), at_most=20, detail=f"worst {errors.max():.2g} σ")
    ratios = reference.rms_over_limit(disfw.train(simulated(100_000, 2), "kf"), simulated(20_000, 3))
    for name, ratio in ratios.items():
        report(f"trained kf's RMS in {name} / the limit", ratio, at_most=1.03, detail=f"{ratio:.4f}")


if __name__ == "__main__":
    accuracy() if "--accuracy" in sys.argv else speed()
