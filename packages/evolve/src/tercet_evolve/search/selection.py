"""Who ranks highest, who earns more training, and who becomes a parent."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from random import Random

from tercet_evolve.designer.brief import Brief, Candidate
from tercet_evolve.program.source import distance

PROMOTED_SHARE = 1 / 4
CROSSOVER_EVERY = 3
NICHE = 2


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that have not failed, best first. A higher rung outranks any return on a lower one."""
    finished = [(len(c.rungs), c.fitness, -c.number, c) for c in candidates if c.fitness is not None]
    return [entry[-1] for entry in sorted(finished, key=lambda entry: entry[:3], reverse=True)]


def promoted(candidates: Sequence[Candidate], rung: int, at_least: int = 1) -> list[Candidate]:
    """Those that go up from `rung` now, so that a quarter of all that have reached it will have gone up."""
    reached = sum(len(candidate.rungs) >= rung or rung == 1 for candidate in candidates)
    gone_up = sum(len(candidate.rungs) > rung for candidate in candidates)
    places = max(at_least, math.ceil(reached * PROMOTED_SHARE)) - gone_up
    return [candidate for candidate in ranked(candidates) if len(candidate.rungs) == rung][: max(places, 0)]


def briefs(
    numbers: Iterable[int], history: Sequence[Candidate], pool: Sequence[Candidate], seed: int
) -> list[Brief]:
    """What to ask the designer for next. The first of the `pool` of parents always has the first child."""
    children = Counter(parent for candidate in history for parent in candidate.parents)
    asked: list[Brief] = []
    for number in numbers:
        if not pool:
            asked.append(Brief(number, "initialise", (), tuple(history)))
            continue
        random = Random(f"parents {seed} {number}")
        # Rank counts for a parent and children count against it, so that no one line takes over.
        weights = [1 / (1 + rank) / (1 + children[c.id]) for rank, c in enumerate(pool)]
        parents = random.choices(pool, weights) if asked else [pool[0]]
        if asked and len(pool) > 1 and number % CROSSOVER_EVERY == 0:
            unlike = [(c is not parents[0]) * (0.1 + distance(c.source, parents[0].source)) for c in pool]
            parents += random.choices(pool, [a * b for a, b in zip(weights, unlike, strict=True)])
        children.update(parent.id for parent in parents)
        asked.append(
            Brief(number, "mutate" if len(parents) == 1 else "crossover", tuple(parents), tuple(history))
        )
    return asked


def archive(history: Sequence[Candidate], population: int) -> list[Candidate]:
    """The best two of each niche, so that no one family crowds out the others before they have been refined.

    A niche is a family, by its first ancestor, at one order of size.
    """
    founders: dict[str, str] = {}
    for candidate in history:
        founders[candidate.id] = founders[candidate.parents[0]] if candidate.parents else candidate.id
    kept, places = [], Counter[tuple[str, int]]()
    for candidate in survivors(history, len(history)):
        places[niche := (founders[candidate.id], candidate.parameters.bit_length() // 2)] += 1
        if places[niche] <= NICHE:
            kept.append(candidate)
    return kept[:population]


def survivors(history: Sequence[Candidate], population: int) -> list[Candidate]:
    """The proven and the promising, in turns. The elite stays until something beats it on its own rung."""
    order = ranked(history)
    proven, promising = [c for c in order if len(c.rungs) > 1], [c for c in order if len(c.rungs) == 1]
    return [candidate for candidate in chain(*zip_longest(proven, promising)) if candidate][:population]
