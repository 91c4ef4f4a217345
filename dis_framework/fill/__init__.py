"""From batches of events to sums."""
