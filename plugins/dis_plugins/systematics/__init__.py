"""The built-in kinds of systematic."""

from dis_framework import Factories, Lazy, hookimpl

KINDS = {
    "lepton_energy": "detector:LeptonEnergy",
    "hadron_energy": "detector:HadronEnergy",
    "lepton_theta": "detector:LeptonTheta",
    "lepton_resolution": "detector:LeptonResolution",
    "hadron_resolution": "detector:HadronResolution",
    "tracking_efficiency": "particles:TrackingEfficiency",
    "misidentification": "particles:Misidentification",
    "luminosity": "normalisation:Luminosity",
    "background": "normalisation:BackgroundScale",
    "uncorrelated": "normalisation:Uncorrelated",
    "polarisation": "spin:BeamPolarisation",
    "relative_luminosity": "spin:RelativeLuminosity",
    "weight": "model:OtherWeight",
    "generator": "model:OtherGenerator",
    "custom": "model:Custom",
}


@hookimpl
def disfw_systematics() -> Factories:
    return {name: Lazy(f"{__name__}.{target}") for name, target in KINDS.items()}
