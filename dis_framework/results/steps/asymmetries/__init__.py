"""The steps from sums of modulations to asymmetries: `equations`, `extraction`, `errors` and `spectra`."""
