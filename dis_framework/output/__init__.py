"""Plots, the report and exports."""
