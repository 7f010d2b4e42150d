"""Results as tables of text, headings first. A page and the terminal show the same ones."""

from collections import defaultdict
from statistics import fmean
from typing import Any

Table = list[list[str]]


def episodes(result: dict[str, Any]) -> Table:
    style = "z,.0f" if max(abs(episode["reward"]) for episode in result["episodes"]) >= 10 else "z.2f"
    rows = [
        [
            episode["scenario"],
            str(episode["seed"]),
            f"{episode['steps']} of {episode['length']}",
            _figure(episode.get("score"), "z.1f"),
            _figure(episode["reward"], style),
            *(f"{episode[name]:,.0f}" for name in ("decisions", "simulations")),
        ]
        for episode in result["episodes"]
    ]
    return _used(
        [["scenario", "seed", "steps survived", "score", "reward", "decisions", "simulations"], *rows]
    )


def is_comparison(result: dict[str, Any]) -> bool:
    """Whether an evaluation is shown by its means, and not episode by episode."""
    return bool(result["against"] or result["seeds"] > 1)


def standings_of(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each agent's part of an evaluation's result."""
    return {result["agent"]: result, **result["against"]}


def standings(result: dict[str, Any]) -> Table:
    parts = [*result["parts"]] if len(result["parts"] or ()) > 1 else []
    return _used(
        [["agent", "survival, %", "no blackout", "score", *parts]]
        + [
            [
                name,
                _interval(own["intervals"]["survival"], ".1f", 100),
                f"{own['completed']} of {len(own['episodes'])}",
                _interval(own["intervals"]["score"], "z.1f"),
                *(f"{own['parts'][part]:z.1f}" for part in parts),
            ]
            for name, own in standings_of(result).items()
        ]
    )


def leads(result: dict[str, Any]) -> Table:
    """Empty for one agent."""
    rows = [
        [
            name,
            _interval(own["lead"]["survival"], "+z.1f", 100),
            _interval(own["lead"]["score"], "+z.1f"),
            *(str(own["lead"][count]) for count in ("longer", "shorter")),
        ]
        for name, own in result["against"].items()
    ]
    return rows and _used(
        [[f"{result['agent']} over", "survival, points", "score", "lasted longer", "shorter"], *rows]
    )


def operating_costs(result: dict[str, Any]) -> Table:
    """Empty without a score."""
    if not result["cost"]:
        return []
    return [["an episode's mean cost", *result["cost"], "total"]] + [
        [name, *(f"{cost:z,.0f}" for cost in (*own["cost"].values(), sum(own["cost"].values())))]
        for name, own in standings_of(result).items()
    ]


def efforts(result: dict[str, Any]) -> Table:
    rows = []
    for name, own in standings_of(result).items():
        timed = [episode for episode in own["episodes"] if episode["slowest_s"] is not None]
        rows.append(
            [
                name,
                *(_figure(own[count], ",.0f") for count in ("decisions", "simulations", "decision_ms")),
                f"{1000 * max(episode['slowest_s'] for episode in timed):,.0f}" if timed else "",
                f"{sum(episode['refused'] for episode in timed):,}" if timed else "",
            ]
        )
    return _used(
        [["agent", "decisions", "simulations", "ms a decision", "slowest, ms", "refused actions"], *rows]
    )


def outcomes(result: dict[str, Any]) -> Table:
    return _used(
        [["arm", "seeds", "survival, %", "over backbone", "score", "over backbone", "Grid2Op's reward"]]
        + [
            [
                arm,
                str(len(row["survival"]["values"])),
                _interval(row["survival"], ".1f", 100),
                _interval(row["survival_gain"], "+z.1f", 100),
                _interval(row.get("score"), "z.1f"),
                _interval(row.get("score_gain"), "+z.1f"),
                _interval(row["reward"], ",.0f"),
            ]
            for arm, row in result["arms"].items()
        ]
    )


def over_controls(result: dict[str, Any]) -> Table:
    """Empty unless a tutor stands beside a control."""
    rows = [
        [
            f"{arm} over {control}",
            _interval(gains["survival"], "+z.1f", 100),
            _interval(gains["score"], "+z.1f"),
            _interval(gains["checks"], "+z.1f", 100),
        ]
        for arm, row in result["arms"].items()
        for control, gains in row.get("over", {}).items()
    ]
    return rows and _used([["paired by seed", "survival, points", "score", "checks, points"], *rows])


def checks(result: dict[str, Any]) -> Table:
    """Empty without learning curves."""

    def to_level(own: dict[str, Any] | None, is_backbone: bool) -> list[str]:
        if not own:
            return [""] * 3
        saved = "" if is_backbone else _interval(own["saved"], "+z,.0f")
        return [
            _interval(own["samples"], ",.0f"),
            saved,
            f"{own['reached']} of {len(own['samples']['values'])}",
        ]

    rows = [
        [
            arm,
            _interval(row["checks"], ".1f", 100),
            _interval(row["checks_gain"], "+z.1f", 100),
            *to_level(row["to_level"], arm == "backbone"),
        ]
        for arm, row in result["arms"].items()
        if row.get("checks")
    ]
    headings = ["overloads survived, %", "over backbone", "samples to backbone's level", "saved", "reached"]
    return rows and _used([["in checks", *headings], *rows])


def learning(result: dict[str, Any]) -> Table:
    """Empty if no arm trains."""
    rows = [
        [
            arm,
            _interval(row["episode_reward"], "z.2f"),
            _interval(row["episode_gain"], "+z.2f"),
            _interval(row["episodes_alive"], ".0f", 100),
        ]
        for arm, row in result["arms"].items()
        if row["episode_reward"]
    ]
    return rows and _used([["in training", "an episode's reward", "over backbone", "no blackout, %"], *rows])


def by_scenario(result: dict[str, Any]) -> Table:
    """Each arm's share of steps survived, over its seeds."""
    shares: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for episode in result["episodes"]:
        shares[episode["scenario"]][episode["arm"]].append(episode["steps"] / episode["length"])
    return [["scenario", *result["arms"]]] + [
        [scenario, *(f"{fmean(own[arm]):.0%}" for arm in result["arms"])] for scenario, own in shares.items()
    ]


def costs(result: dict[str, Any]) -> Table:
    columns = {
        "samples": "samples",
        "lessons": "moves tutored",
        "proposals": "proposals",
        "confirmed": "confirmed",
        "tutor_simulations": "tutor's simulations",
        "llm_calls": "model calls",
        "simulations": "agent's simulations",
        "decision_ms": "ms a decision",
    }
    return [["arm", *columns.values()]] + [
        [arm, *("" if row[name] is None else f"{row[name]:,.0f}" for name in columns)]
        for arm, row in result["arms"].items()
    ]


def proposers(result: dict[str, Any]) -> Table:
    headings = ["confirmed", "in round 1", "cleared", "reward gained", "over screen", "proposals", "refused"]
    return _used(
        [["proposer", *headings]]
        + [
            [
                name,
                f"{own['confirmed']} of {result['overloads']}",
                str(own["first_round"]),
                str(own["cleared"]),
                "{:.3f} ({:.3f} to {:.3f})".format(own["gain"], *own["gain_interval"]),
                _interval(result["over_screen"].get(name), "+z.3f"),
                str(own["proposals"]),
                str(own["refused"]),
            ]
            for name, own in result["proposers"].items()
        ]
    )


def coevolution(summary: dict[str, Any]) -> Table:
    def graded(own: dict[str, Any]) -> list[str]:
        return [
            "{:.0%} ({:.0%} to {:.0%})".format(own["confirmed"], *own["interval"]),
            f"{own['reward']:.3f}",
        ]

    rounds = [
        [
            f"tutor after round {row['round']}" if row["round"] else "tutor, untuned",
            *graded(row),
            *([str(row["examples"]), "yes" if row["kept"] else "no"] if row["round"] else ["", ""]),
        ]
        for row in summary["rounds"]
    ]
    controls = [[f"control: {name}", *graded(own), "", ""] for name, own in summary["controls"].items()]
    return [
        [f"on {summary['states']} held-out overloads", "confirmed", "reward", "examples", "took over"],
        *rounds,
        *controls,
    ]


def _figure(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)


def _interval(estimate: dict[str, Any] | None, style: str, scale: float = 1) -> str:
    if estimate is None:
        return ""
    if estimate["low"] is None:
        return format(scale * estimate["mean"], style)
    return "{} ({} to {})".format(*(format(scale * estimate[end], style) for end in ("mean", "low", "high")))


def _used(table: Table) -> Table:
    """Less the columns that have only a heading."""
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]
