"""From histograms to numbers: resolution, unfolding studies, systematics and cross sections."""
