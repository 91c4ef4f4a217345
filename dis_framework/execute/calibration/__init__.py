"""Fitting the detector's curves to the data, before any method is trained."""

from .fitting import calibrate

__all__ = ["calibrate"]
