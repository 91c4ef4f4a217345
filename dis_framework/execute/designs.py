"""The analysis of each design of a scan, checked before any event is generated."""

from ..config.analysis import Analysis
from ..inputs.sources import expand
from ..model.errors import InputError, about
from ..plugin.detectors import create_detector
from .samples import Opener


def analyses_of(analysis: Analysis) -> dict[str, Analysis]:
    """By design: the analysis with that detector in every sample but a Born one, which gives only truth."""
    if not analysis.designs:
        raise InputError(
            'a scan needs designs: detectors by name, as in designs = { baseline = "mine.toml" }'
        )
    if not analysis.measurements:
        raise InputError("a scan compares the errors of binned measurements; add one under measurements")
    scanned = {
        name: sample for name, sample in analysis.samples.items() if sample.role not in ("born", "prediction")
    }
    analyses = {}
    for design, detector in analysis.designs.items():
        with about(f"design {design}"):
            create_detector(detector)
        samples = {name: dict(sample) | {"detector": detector} for name, sample in scanned.items()}
        analyses[design] = analysis.replace(samples=analysis.samples | samples, designs=None)
    for name in scanned:
        with about(f"sample {name}"):
            _require_generator_level(next(iter(analyses.values())), name)
    return analyses


def _require_generator_level(analysis: Analysis, name: str) -> None:
    """By a sample's first file. The run refuses any later one that has been through a detector."""
    sample = analysis.samples[name]
    source = sample.events
    if sample.files:
        path = expand(sample.files)[0]
        source = Opener.of(analysis, name)(path)[path]  # or the reason to skip it
    if source is None or isinstance(source, str) or source.origin.generator_level:
        return
    if sample.is_recorded:
        raise InputError(
            "recorded events cannot pass through another detector; "
            "for a scan leave them out, and set a projection in the place of the data"
        )
    raise InputError(
        "its events have been through a detector already, so there is nothing to pass through a design; "
        "give a generator's own files, or simulate"
    )
