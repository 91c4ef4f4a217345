"""All twelve analyses in one pass over a generator's events, written as Rivet writes them."""

import argparse
import sys
from pathlib import Path

from tables import TABLES

import dis_framework as disfw

FOLDER = Path(__file__).parent


def joined(samples, names=tuple(TABLES), **settings):
    """One analysis with the measurements of all the files, under names such as "H1_2006_I699835/tau"."""
    shared = {"quantities": {}, "observables": {}, "collections": {}}
    measurements, correlate = {}, []
    for name in names:
        analysis = disfw.Analysis.from_file(FOLDER / f"{name}.toml")
        for table, known in shared.items():
            for key, definition in getattr(analysis, table).items():
                if known.setdefault(key, definition) != definition:
                    raise disfw.InputError(f"{name}: an earlier file means something else by {table}.{key}")
        for key, measurement in analysis.measurements.items():
            cuts = {}
            for quantity, cut in analysis.true_cuts(key):
                cuts[quantity] = cuts.get(quantity, cut) & cut
            per_event = measurement.per_event and f"{name}/{measurement.per_event}"
            measurements[f"{name}/{key}"] = dict(measurement) | {"phase_space": cuts, "per_event": per_event}
        correlate += [f"{name}/{key}" for key in analysis.correlate or ()]
    return disfw.Analysis(
        samples=samples, methods=[], measurements=measurements, correlate=correlate, **shared, **settings
    )


def histograms(result, names=tuple(TABLES)):
    """The spectra by Rivet's paths."""
    spectra = {}
    for name in names:
        for tables in TABLES[name]:
            by_id = tables.spectra(lambda key, name=name: result[f"{name}/{key}", "truth"])
            spectra |= {f"/{name}/{key}": spectrum for key, spectrum in by_id.items()}
    return dict(sorted(spectra.items()))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="+", help="files of one sample, such as HepMC")
    parser.add_argument("-o", "--output", required=True, help="a name that ends in .yoda or .yoda.gz")
    parser.add_argument("--cross-section", type=float, help="in pb, if the files do not state it")
    parser.add_argument("--accept", action="append", default=[], metavar="FINDING", help="such as copies")
    given = parser.parse_args(arguments)

    sample = {"files": given.events, "cross_section": given.cross_section}
    # As Rivet does, it fills the bins that the generator's cut in Q² passes through. It says so, though.
    result = disfw.run(joined({"events": sample}, accept=["generator_cut", *given.accept]))
    for finding in result.findings:
        print(f"warning: {finding.message}", file=sys.stderr)
    spectra = histograms(result)
    disfw.export_yoda(spectra, given.output)
    print(f"{given.output}: {len(spectra)} histograms, at {result.beams}")


if __name__ == "__main__":
    try:
        main()
    except disfw.InputError as error:
        sys.exit(f"error: {error}")
