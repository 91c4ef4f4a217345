"""Data against simulation: their physics, the balances, and single inputs."""

SIGNIFICANT = 1e-3  # the p-value, with all its trials, below which a difference is taken for real
