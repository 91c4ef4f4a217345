"""Hooks, protocols and the registry."""
