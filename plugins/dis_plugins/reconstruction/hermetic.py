"""What the methods that read the hadronic sums say to a fixed target."""

NEEDS_ALL_HADRONS = "it needs a collider's detector, which sees the whole hadronic final state; use el"
