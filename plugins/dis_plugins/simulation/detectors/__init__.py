"""Particle-level detectors: parametrisations of acceptance, thresholds, resolution and noise."""

from pathlib import Path
from typing import Any

from .changes import changed
from .description import load
from .response import ParticleDetector


def from_file(path: Path | None, lepton_finder: Any = None, **keys: Any) -> ParticleDetector:
    """The detector that a TOML file describes.

    Args:
        path: The file, or None if the keys describe the whole detector.
        lepton_finder: A finder's name, or a function.
        **keys: Those of a detector file, which change this one.

    Example:
        >>> from pathlib import Path
        >>> from dis_plugins.simulation import detectors
        >>> detectors.from_file(Path(detectors.__file__).with_name("h1.toml")).description.noise
        0.05
    """
    base = None if path is None else load(path)
    return ParticleDetector(changed(base, keys), lepton_finder)


def h1(lepton_finder: Any = None, **keys: Any) -> ParticleDetector:
    """An H1-like parametrisation, with calorimeter noise."""
    return from_file(Path(__file__).with_name("h1.toml"), lepton_finder, **keys)


def zeus(lepton_finder: Any = None, **keys: Any) -> ParticleDetector:
    """A ZEUS-like parametrisation."""
    return from_file(Path(__file__).with_name("zeus.toml"), lepton_finder, **keys)


def epic(lepton_finder: Any = None, **keys: Any) -> ParticleDetector:
    """An ePIC-like parametrisation, which gives tracks and clusters and identifies hadrons, with mistakes."""
    return from_file(Path(__file__).with_name("epic.toml"), lepton_finder, **keys)


def clas12(lepton_finder: Any = None, **keys: Any) -> ParticleDetector:
    """A rough CLAS12-like parametrisation, for a fixed target. It identifies every track."""
    return from_file(Path(__file__).with_name("clas12.toml"), lepton_finder, **keys)
