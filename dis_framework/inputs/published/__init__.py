"""Published tables as spectra."""
