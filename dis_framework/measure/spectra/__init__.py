"""Spectra with their covariances: arithmetic, comparisons and averages."""
