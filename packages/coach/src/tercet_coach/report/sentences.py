"""An evaluation's blackouts and small print in words. A page and the terminal show the same ones."""

from collections.abc import Sequence
from typing import Any

from tercet_coach.report.tables import is_comparison

Result = dict[str, Any]
LISTED = 6  # lines or substations in one sentence
_WENT_OUT = {
    "attack": "was attacked",
    "maintenance": "went into maintenance",
    "hazard": "failed",
    "agent": "was opened by the agent",
    "start": "was out from the start",
    "overload": "tripped",
}


def cause(blackout: Result) -> str:
    """One sentence: the lines that were lost, and how it ended."""
    outages = blackout["outages"]
    clauses = [
        f"L{o['line']} {_WENT_OUT[o['cause']]}" + (f" at step {o['step']}" if o["step"] else "")
        for o in outages
        if o["cause"] != "overload"
    ]
    if tripped := [f"L{o['line']}" for o in outages if o["cause"] == "overload"]:
        clauses.append(f"{_listed(tripped)} tripped")
    return f"{'; '.join(clauses) or 'No line was out'}. At step {blackout['step']}, {ending(blackout)}."


def ending(blackout: Result) -> str:
    if blackout["end"] == "dispatch":
        return "the generators could not meet the demand within their ramps and limits"
    if island := blackout["island"]:
        names = _listed([*map(str, island)])
        return f"substations {names} were cut off" if len(island) > 1 else f"substation {names} was cut off"
    return "the power flow had no solution"


def timeline(blackout: Result, joins: Sequence[Sequence[int]]) -> list[tuple[int, str]]:
    """The last actions and the lost lines by step. Within a step, the agent acts first."""
    events = [
        (a["step"], f"Agent: {a['action']}{' (refused by the environment)' * a['refused']}")
        for a in blackout["actions"]
    ]
    for number, outage in enumerate(blackout["outages"], start=1):
        line = "{}: L{} ({}–{})".format(number, outage["line"], *joins[outage["line"]])
        wave = f" in wave {outage['wave'] + 1}" if outage["cause"] == "overload" else ""
        before = f", from {outage['percent']}% a step before" if wave and outage["percent"] else ""
        events.append((outage["step"], f"{line} {_WENT_OUT[outage['cause']]}{wave}{before}"))
    return sorted(events, key=lambda event: event[0])


def score(result: Result) -> str:
    if result.get("score") is None:
        return ""
    parts = ", ".join(f"{name} {value:z.1f}" for name, value in result["parts"].items())
    return f" Score: {result['score']:z.1f}{f' ({parts})' if len(result['parts']) > 1 else ''}."


def notes(result: Result) -> list[str]:
    lines = []
    if is_comparison(result):
        count = len(result["episodes"])
        if result["against"]:
            lines.append("Each agent met the same scenarios with the same seeds.")
        if count > 1:
            lines.append(f"Brackets hold 95% intervals over the {count} episodes.")
    if result["max_steps"]:
        lines.append(f"Scenarios were cut at {result['max_steps']:,} steps.")
    if challenge := result["challenge"]:
        lines.append(
            f"The score is that of {challenge['name']}, as in grid2op's {challenge['official']}. "
            "For operation, doing nothing gets 0, and the range is -100 to 100."
        )
    elif result["unscored"]:
        lines.append(f"There is no score, since {result['unscored']}.")
    return [*lines, result["reward_note"]]


def _listed(items: Sequence[str]) -> str:
    if len(items) > LISTED:
        return f"{', '.join(items[: LISTED - 1])} and {len(items) - LISTED + 1} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
