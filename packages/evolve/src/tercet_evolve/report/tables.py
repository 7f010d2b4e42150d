"""Results as tables of text, headings first. A page and the terminal show the same ones."""

from collections.abc import Mapping, Sequence
from typing import Any

from tercet_evolve.evidence import Estimate, Evidence
from tercet_evolve.methods import TITLES
from tercet_evolve.report.text import interval, number

Table = list[list[str]]
_RIVALS = {"manual": "baseline", "tuned": "tuned", "random": "random search"}


def evidence(rows: Mapping[str, Evidence], rival: str = "baseline") -> Table:
    """The first row is the rival's."""
    return [["", "IQM return", f"× {rival}", "difference", "P(better)", "verdict"]] + [
        [
            name,
            interval(row.iqm),
            interval(row.ratio, 2),
            interval(row.difference),
            interval(row.probability_of_improvement, 2),
            (row.verdict if place else "the bar") + _failures(row),
        ]
        for place, (name, row) in enumerate(rows.items())
    ]


def changes(worths: Sequence[Mapping[str, Any]]) -> Table:
    rows = [[own["change"], _interval(own["gain"])] for own in worths]
    return rows and [["the winner's change", "return lost by undoing it"], *rows]


def over_searches(methods: Mapping[str, Any] | None) -> Table:
    """The verdict rests on the differences. A ratio is given where every return is above 0."""
    if not methods:
        return []
    rivals = [rival for rival in _RIVALS if rival in methods]

    def beside(own: Mapping[str, Any] | None) -> str:
        if not own:
            return "–"
        return _interval(own["difference"]) + (f", {_interval(own['ratio'], 2)} ×" if own["ratio"] else "")

    table = [["", "each search's IQM", "mean", *(f"over {_RIVALS[rival]}" for rival in rivals)]] + [
        [
            TITLES[name],
            "; ".join(map(number, own["each"])),
            _interval(own["iqm"]),
            *(beside(own["over"].get(rival)) for rival in rivals),
        ]
        for name, own in methods.items()
    ]
    return table if any(own["iqm"] for own in methods.values()) else [row[:2] for row in table]


def _interval(estimate: Mapping[str, float] | None, digits: int | None = None) -> str:
    return interval(Estimate(**estimate) if estimate else None, digits)


def _failures(row: Evidence) -> str:
    failed = row.returns.count(None)
    return f"; {failed} of {len(row.returns)} seeds failed" if failed else ""
