"""The steps from sums to a published spectrum, each from plain records to plain records."""
