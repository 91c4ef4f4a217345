"""Unfolding without bins: a weight for each simulated event, and any spectrum from those."""
