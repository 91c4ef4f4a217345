"""Full events from Pythia 8, with radiation off the lepton beam added."""

from .generator import Pythia

__all__ = ["Pythia"]
