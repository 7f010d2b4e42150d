"""From a study's searches to what it says of each method."""

from collections.abc import Mapping, Sequence
from typing import Any

from tercet_evolve.config import Method
from tercet_evolve.evidence import SEEDS_FOR_A_VERDICT, Evidence, compare, over_searches
from tercet_evolve.methods import TITLES
from tercet_evolve.result import SearchResult
from tercet_evolve.trial.records import Score

Outcomes = Mapping[Method, SearchResult]  # of one search seed, for the methods that had a winner
RIVALS = ("manual", "tuned", "random")  # that the other methods are set beside


def fresh_scores(
    outcomes: Outcomes, baseline: Sequence[Score], is_long: bool = False
) -> dict[str, Sequence[Score]]:
    own = {method: outcome.long if is_long else outcome.fresh for method, outcome in outcomes.items()}
    return {"manual": baseline, **own}  # type: ignore[dict-item]


def against(rival: str, scores: Mapping[str, Sequence[Score]]) -> dict[str, Evidence]:
    """Each row's evidence beside the rival's, which comes first. Empty if there is no such row."""
    names = [rival, *(name for name in scores if name != rival)] if rival in scores else []
    return dict(zip(names, compare(*(scores[name] for name in names)), strict=True)) if names else {}


def over_all(searches: Sequence[Mapping[str, Sequence[Score]]]) -> dict[str, Any]:
    """Each method's IQM in every search, and beside each rival. One that lacks a search is left out."""
    rows = [against("manual", scores) for scores in searches]
    found = {name: [row[name].iqm for row in rows if name in row] for name in rows[0]}
    iqms = {
        name: [iqm.value for iqm in own if iqm]
        for name, own in found.items()
        if sum(map(bool, own)) == len(rows)
    }

    def dumped(*sides: Sequence[float]) -> dict[str, Any]:
        return {name: own and own.model_dump() for name, own in over_searches(*sides).items()}

    return {
        name: {
            "each": own,
            "iqm": dumped(own)["iqm"],
            "over": {rival: dumped(own, iqms[rival]) for rival in RIVALS if rival in iqms and rival != name},
        }
        for name, own in iqms.items()
    }


def verdict(searches: Sequence[Mapping[str, Sequence[Score]]]) -> str:
    """Who beats the baseline, and which of those beat `tuned` too. With several searches, over them."""
    if len(searches) == 1 and len(searches[0]["manual"]) < SEEDS_FOR_A_VERDICT:
        return "too few seeds to rank the methods"
    if not (better := _better_than("manual", searches)):
        return "no method clearly beats the baseline"
    text = f"{_beat(better)} the baseline"
    if better == ["tuned"] or not all("tuned" in scores for scores in searches):
        return text
    best = [name for name in _better_than("tuned", searches) if name in better]
    return f"{text}, and {_beat(best) if best else 'none clearly beats'} Optuna's tuning"


def _better_than(rival: str, searches: Sequence[Mapping[str, Sequence[Score]]]) -> list[str]:
    if len(searches) == 1:
        return [name for name, row in against(rival, searches[0]).items() if row.verdict == "better"]
    gains = {name: own["over"].get(rival, {}).get("difference") for name, own in over_all(searches).items()}
    return [name for name, gain in gains.items() if gain and gain["low"] > 0]


def _beat(names: Sequence[str]) -> str:
    return f"{'; '.join(TITLES[name] for name in names)} beat{'s' * (len(names) == 1)}"
