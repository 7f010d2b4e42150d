"""Evolve's jobs as flows. Each design and each training is a task."""

from tercet_evolve.jobs import SEARCH, STUDY, TRAIN
from tercet_flows.jobs import flow_of

__all__ = ["evolve_search", "evolve_study", "evolve_train"]

evolve_train, evolve_search, evolve_study = map(flow_of, (TRAIN, SEARCH, STUDY))
