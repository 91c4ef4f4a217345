"""Unfolding in bins: from histograms to a problem, its solution and that solution's errors."""
