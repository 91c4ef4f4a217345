"""Every check, by the name of its finding. The statistical ones are `config.analysis.ACCEPTABLE`."""

from types import MappingProxyType

from . import (
    completeness,
    control_regions,
    copies,
    currents,
    files,
    generator_cut,
    identification,
    luminosity,
    mixing,
    q2_range,
    skim_range,
    stitching,
    truth,
    unsimulated_bins,
    variations,
)

CHECKS = MappingProxyType(
    {
        "files": files.check,
        "truth": truth.check,
        "currents": currents.check,
        "identification": identification.check,
        "stitching": stitching.check,
        "variations": variations.check,
        "completeness": completeness.check,
        "control_regions": control_regions.check,
        "q2_range": q2_range.check,
        "copies": copies.check,
        "skim_range": skim_range.check,
        "generator_cut": generator_cut.check,
        "luminosity": luminosity.check,
        "mixing": mixing.check,
        "unsimulated_bins": unsimulated_bins.check,
    }
)
