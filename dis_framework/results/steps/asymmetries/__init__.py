"""From sums of modulations to asymmetries: `equations`, `extraction`, `errors`, `choice` and `spectra`."""
