"""Data against simulation: their physics, the balances, and single inputs."""
