"""What the scores so far say of a design that has not been trained.

A Gaussian process over the design's traits. Two designs are alike by the share of traits that they have in
common, so one lucky seed counts for little unless its traits did well elsewhere too.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from tercet_evolve.designer.blueprint import Blueprint
from tercet_evolve.designer.brief import Candidate
from tercet_evolve.designer.design import Design

NOISE = 1.0  # the variance of one seed's score, as a share of that between designs
DIFFERENCES = 8  # traits in which two designs differ, when they are about a third alike
OPTIMISM = 0.5  # standard deviations


def promise(designs: Sequence[Design], tried: Sequence[tuple[Design, Candidate]]) -> list[float]:
    """An upper bound on each one's first score, by rank, since a few failures would swamp the returns."""
    scores = np.array([candidate.means[0] if candidate.means else -np.inf for _, candidate in tried])
    ranks = (scores[:, None] > scores).mean(1) - (scores[:, None] < scores).mean(1)
    known = [_traits(design) for design, _ in tried]
    across = _alike([*map(_traits, designs)], known)
    weights = np.linalg.solve(_alike(known, known) + NOISE * np.eye(len(known)), across.T).T
    spread = np.sqrt(1 - (weights * across).sum(1))
    return [*(weights @ ranks / (ranks.std() or 1) + OPTIMISM * spread)]


def _alike(rows: Sequence[set[Any]], columns: Sequence[set[Any]]) -> np.ndarray:
    return np.array([[math.exp(-len(row ^ column) / 2 / DIFFERENCES) for column in columns] for row in rows])


def _traits(design: Design) -> set[Any]:
    traits: set[Any] = {(name, str(value)) for name, value in design.settings}
    for name, value in asdict(design.network).items() if isinstance(design.network, Blueprint) else ():
        if name in ("trunk", "actor", "critic"):
            traits |= {(name, len(value)), *((name, *pair) for layer in value for pair in layer.items())}
        else:
            traits.add((name, value))
    return traits
