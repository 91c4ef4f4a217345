"""The kinematic fit's speed against per-event MIGRAD, or with --accuracy its agreement with references."""

import sys

from harness import cpu_seconds, reference_data, report

import dis_framework as disfw

BEAMS = disfw.Beams(27.5, 920)
EVENTS = 1_000_000
MIGRAD_EVENTS = 1000


def simulated(count, seed):
    from network_cases import PAPER_MODEL

    return disfw.simulate(count, BEAMS, q2_min=400, detector="zeus-gaussian", seed=seed, **PAPER_MODEL)


def report_against_migrad(what, target, events, method, **options):
    """The two take turns, so that a busy machine slows both."""
    import fit_reference as reference

    rows = reference.rows(simulated(MIGRAD_EVENTS, 1))

    def by_migrad():
        for data in rows:
            for start in reference.two_starts(data):
                reference.migrad(data, *start)

    jobs = by_migrad, lambda: disfw.reconstruct(events, method, **options)
    theirs, ours = map(min, zip(*([cpu_seconds(job, 1) for job in jobs] for _ in range(4)), strict=True))
    rate, baseline = len(events) / ours, MIGRAD_EVENTS / theirs
    detail = f"{rate:,.0f} against {baseline:,.0f} events/s"
    report(f"{what} / per-event iminuit", rate / baseline, at_least=target, detail=detail)


def h1_halves():
    """Of the Pythia and Delphes reference sample: events to train on, and others."""
    from network_cases import flat_sample

    events = flat_sample(reference_data() / "samples/hera_27.6x920_h1_flat.parquet")
    return events[1::2], events[::2]


def speed():
    events, (training, unseen) = simulated(EVENTS, 1), h1_halves()
    report_against_migrad("trained kf", 300, events, disfw.train(simulated(100_000, 2), "kf"))
    report_against_migrad("trained kf on Delphes events", 300, unseen, disfw.train(training, "kf"))
    report_against_migrad("Gaussian kf, posterior mean", 400, events, "kf", detector="zeus-gaussian")
    report_against_migrad("Gaussian kf, mode", 500, events, "kf", detector="zeus-gaussian", estimator="mode")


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
