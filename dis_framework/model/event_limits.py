"""The defaults and limits of unbinned unfolding."""

DEFAULT_UNFOLDER = "smooth"
MAX_OBSERVABLES = 30  # at each level
MAX_EVENTS = 20_000_000  # in each sample
TABLE_EVENTS, TABLE_BYTES = 2_000_000, 10**9  # the most that is kept of a simulated slice, by default
MAX_BINS = 2_500  # of a spectrum
TOYS, MAX_TOYS = 20, 1_000  # of a bootstrap, for each source
REPLICAS, MAX_REPLICAS = 50, 1_000  # in an export, for each source
NON_CLOSURE = "non-closure"
SOURCES = ("data", "response", "background", "regularisation", NON_CLOSURE)  # no systematic has these names
