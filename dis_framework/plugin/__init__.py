"""Hooks, protocols, the registry and contract checks."""
