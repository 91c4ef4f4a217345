"""Formulas that the core and the plugins share: pure functions with no I/O."""
