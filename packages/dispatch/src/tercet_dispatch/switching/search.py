"""Branch exchange (Baran and Wu, 1989), with a power flow for every state. It is a search, not a proof."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from tercet_dispatch.switching.zones import Switch, Tree, Zones

MOST_RESTARTS = 24
PATIENCE = 2  # worse open points along an arm of a loop, before the rest are passed over


class Score(NamedTuple):
    """Less is better, in this order."""

    breach: float  # of the limits
    unserved_kw: float
    operations: int
    loss_kw: float


Scorer = Callable[[Tree], Score]


def least_loss(zones: Zones, score: Scorer) -> Tree:
    """From each local optimum, every open point in turn is moved far along its loop, and the rest follow."""
    by_loss, tried = _by_loss(score), 0
    tree = _exchanged(zones, _spanning(zones), by_loss)
    while True:
        moved = (
            (tie, tree - {arm[n]} | {tie})
            for tie, arm in zones.loops(tree)
            if arm
            for n in sorted({0, len(arm) // 2})
        )
        for tie, start in islice(moved, MOST_RESTARTS - tried):
            tried += 1
            if by_loss(other := _exchanged(zones, start, by_loss, keep=tie)) < by_loss(tree):
                tree = _exchanged(zones, other, by_loss)
                break
        else:
            return tree


def most_restored(zones: Zones, score: Scorer) -> Tree:
    """With the fewest operations. No zone that the fault left alone loses supply."""
    untouched = zones.tree([switch for switch in zones.usable if switch.is_closed])
    kept, by_loss = zones.feeding(untouched), _by_loss(score)
    tree = _exchanged(zones, _spanning(zones), score)
    if not score(tree).breach:
        return tree

    def droppable(tree: Tree) -> list[Tree]:
        return [tree - {switch} for zone, switch in zones.leaves(tree).items() if zone not in kept]

    def relief(smaller: Tree) -> float:
        before, after = score(tree), score(smaller)
        return (before.breach - after.breach) / max(after.unserved_kw - before.unserved_kw, 1e-6)

    while score(tree := _exchanged(zones, tree, by_loss)).breach and (options := droppable(tree)):
        tree = max(options, key=relief)
    # What was dropped first may fit after all, or in the place of a smaller load.
    tree = _grown(zones, min(tree, untouched, key=score), by_loss)
    while True:
        swapped = (_grown(zones, smaller, by_loss, without=tree - smaller) for smaller in droppable(tree))
        if (better := next((each for each in swapped if score(each)[:2] < score(tree)[:2]), None)) is None:
            return _exchanged(zones, tree, score, patience=len(zones.switches))
        tree = _grown(zones, better, by_loss)


def _by_loss(score: Scorer) -> Scorer:
    return lambda tree: score(tree)._replace(operations=0)


def _spanning(zones: Zones) -> Tree:
    """Every zone that can be reached, through switches that are closed already wherever those will do."""
    closed = {switch for switch in zones.usable if switch.is_closed}
    while frontier := zones.frontier(tree := zones.tree(closed)):
        closed.add(frontier[0])
    return tree


def _exchanged(
    zones: Zones, tree: Tree, score: Scorer, patience: int = PATIENCE, keep: Switch | None = None
) -> Tree:
    """Close a tie and open another switch of its loop, for as long as that helps."""
    while True:
        best = tree
        for tie, arm in zones.loops(tree):
            least, worse = score(tree), 0
            for switch in (each for each in arm if each != keep):
                other = tree - {switch} | {tie}
                least, worse = (score(other), 0) if score(other) < least else (least, worse + 1)
                best = min(best, other, key=score)
                if worse == patience:
                    break
        if best is tree:
            return tree
        tree = best


def _grown(zones: Zones, tree: Tree, score: Scorer, without: Tree = frozenset()) -> Tree:
    """Add the largest zone that fits, for as long as one does. Other open points may make room for it."""
    while options := [tree | {switch} for switch in zones.frontier(tree) if switch not in without]:
        if score(larger := min(options, key=score)).breach and not without:
            larger = min((_exchanged(zones, option, score) for option in options), key=score)
        if score(larger).breach:
            break
        tree = larger
    return tree
