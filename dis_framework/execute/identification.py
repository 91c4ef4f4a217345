"""Refusing before the pass a detector that cannot tell apart the hadrons that a measurement chooses."""

from ..fill.fillers.identities import reads_identities
from ..inputs.sources import DetectedSource
from ..model.errors import InputError
from ..plugin.protocols import Identifying
from .preparation import Plugins
from .samples import Catalogue


def check_detectors(plugins: Plugins, catalogue: Catalogue) -> None:
    """Of other detectors and of files only the events can tell, in the check `identification`."""
    analysis = plugins.analysis
    choosing = [
        name for name, each in analysis.measurements.items() if reads_identities(each, plugins.collections)
    ]
    for one in catalogue.slices.values() if choosing and analysis.methods else ():
        sources = (
            listed.source for listed in catalogue.sources[one.name] if one.role in ("simulation", "data")
        )
        for detector in (source.detector for source in sources if isinstance(source, DetectedSource)):
            if isinstance(detector, Identifying) and not detector.identifies_hadrons:
                raise InputError(
                    f"measurement {choosing[0]}: it tells hadrons apart, and the detector of the sample "
                    f"{one.sample} identifies none. Give it an [[identification]] section, as epic has, "
                    "or bin in charge alone"
                )
