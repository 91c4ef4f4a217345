"""The analyses of analysis.toml and fixed_target.toml with several simulations, judged against ALLM97."""

import argparse
from pathlib import Path

import numpy as np

import dis_framework as disfw

FOLDER = Path(__file__).parent
EVENTS = {"pythia": 250_000, "lo": 2_000_000}


def describe(generator, events):
    analysis = disfw.Analysis.from_file(FOLDER / "analysis.toml")
    simulate = {"generator": generator, "events": events, "q2_min": 120}
    simulation = {"simulate": simulate, "detector": "zeus-gaussian"}
    return analysis.replace(samples={**analysis.samples, "simulation": simulation})


def on_fixed_target(simulation):
    """With "lo" as in the file; or with "djangoh"'s own two samples, of which a quarter is pseudo-data."""
    analysis = disfw.Analysis.from_file(FOLDER / "fixed_target.toml")
    if simulation == "lo":
        return analysis
    data = analysis.samples["data"]
    columns = data.columns | {"true_x": "x_true", "true_y": "y_true", "true_q2": "Q2_true"}
    columns["true_q2_generated"] = "2 * 10.6 * (sqrt(px**2 + py**2 + pz**2) - pz)"
    both = {"columns": columns, "generator_cut": "lepton"}
    radiative = Path(data.files[0])
    born = radiative.with_name("djangoh_e10.6_born.parquet")
    samples = {
        "simulation": {"files": radiative, "cross_section": 60_023, **both},
        "born": {"role": "born", "files": born, "cross_section": 54_936, **both},
    }
    return analysis.replace(samples=samples, cross_section={"born_alpha": "fixed"})


def judge(reduced):
    """The fitted scale σ_r/ALLM97, its error, and the χ² per bin of ALLM97 as it is."""
    comparison = disfw.compare(reduced, disfw.theory("allm97"))
    (expected,) = comparison.predictions
    weights = np.linalg.solve(reduced.covariance, expected)
    information = weights @ expected
    return weights @ reduced.values / information, information**-0.5, comparison.chi2 / comparison.ndf


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generators", nargs="*", help="lo, and pythia or on the fixed target djangoh")
    parser.add_argument("--fixed-target", action="store_true")
    parser.add_argument("-o", "--output", type=Path, default=FOLDER / "results")
    arguments = parser.parse_args()
    print("| Simulation | Method | Bins | σ_r/ALLM97 | χ² per bin |\n|---|---|---|---|---|")
    for generator in arguments.generators or (("lo", "djangoh") if arguments.fixed_target else EVENTS):
        if arguments.fixed_target:
            result = disfw.run(on_fixed_target(generator), arguments.output / f"fixed-{generator}")
        else:
            result = disfw.run(describe(generator, EVENTS[generator]), arguments.output / generator)
        for method, outcome in result.measurements["sigma_r"].items():
            scale, error, chi2 = judge(outcome.reduced)
            bins = len(outcome.reduced.values)
            print(f"| `{generator}` | `{method}` | {bins} | {scale:.3f} ± {error:.3f} | {chi2:.2f} |")
