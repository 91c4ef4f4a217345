"""Reading a run's stored sums. Nothing outside this package knows their keys."""
