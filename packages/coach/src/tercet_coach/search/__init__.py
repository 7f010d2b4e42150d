"""An agent that needs no training: it screens actions of every family, simulates the best, and acts early."""

FAMILIES = ("splits", "lines", "redispatch", "curtailment", "storage")
