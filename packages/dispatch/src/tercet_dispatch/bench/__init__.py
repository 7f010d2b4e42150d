"""Score an engine on requests whose optima are known: not whether its code runs, but whether it is right."""

from tercet_dispatch.bench.scores import Scores
from tercet_dispatch.bench.trials import benchmark

__all__ = ["Scores", "benchmark"]
