"""The voltage band, the lines' ratings and the spec's rules, as constraints."""

from typing import Any

import cvxpy as cp
import numpy as np

from relaxation.plan import BASE_KVA, Plan
from tercet_dispatch.spec import Rule

OF_NETWORK = ("voltage", "current_a")


def network_limits(plan: Plan, v: Any, i2: Any) -> list[Any]:
    """A rule on voltage takes the band's place where it holds. A rule on current adds to the rating."""
    case, constraints = plan.case, []
    for side, sign in (("min", -1), ("max", 1)):
        column = f"voltage_{side}"
        band = np.array(
            [[case.bus_band.get(bus, {}).get(column, getattr(case, column))] for bus in case.buses]
        )
        ruled = _tightest(plan, "voltage", side, case.buses)
        constraints.append(sign * (v - np.where(np.isnan(ruled), band, ruled) ** 2) <= 0)

        amps = _tightest(plan, "current_a", side, tuple(f"{k.from_bus}-{k.to_bus}" for k in case.lines))
        if side == "max":
            amps = np.fmin(amps, [[line.max_a or np.nan] for line in case.lines])
        if (held := ~np.isnan(amps)).any():
            constraints.append(
                sign * (i2[held] - (amps[held] * np.sqrt(3) * case.base_kv / BASE_KVA) ** 2) <= 0
            )
    return constraints


def _tightest(plan: Plan, quantity: str, side: str, names: tuple[str, ...]) -> Any:
    """By place and step; NaN where no rule holds."""
    table = np.full((len(names), len(plan.starts)), np.nan)
    for rule in plan.spec.rules:
        if rule.quantity == quantity and (value := getattr(rule, side)) is not None:
            words = [w if w in names else "-".join(w.split("-")[::-1]) for w in _words(rule) or names]
            steps = _steps(plan, rule)[-1 if rule.take == "last" else 0 :]
            at = np.ix_([names.index(word) for word in words], steps)
            table[at] = (np.fmin if side == "max" else np.fmax)(table[at], value)
    return table


def other_rules(plan: Plan, series: dict[str, dict[str, Any]], totals: dict[str, Any]) -> list[Any]:
    constraints = []
    for rule in (rule for rule in plan.spec.rules if rule.quantity not in OF_NETWORK):
        if rule.quantity in totals:
            each = [totals[rule.quantity]]
        elif rule.quantity in series:
            words, own = _words(rule), series[rule.quantity]
            each = [
                own[d.name]
                for d in plan.case.devices
                if d.name in words
                or (d.name in own and not plan.is_out(d) and (not words or d.type in words))
            ]
        else:
            raise NotImplementedError(f"a rule on {rule.quantity}")
        scale = 1 if rule.quantity in ("soc", "on") else BASE_KVA
        for values in [sum(each)] if rule.total and each else each:
            if (taken := _taken(plan, rule, values)) is not None:
                sides = ((-1, rule.min), (1, rule.max))
                constraints += [
                    sign * (taken - bound) / scale <= 0 for sign, bound in sides if bound is not None
                ]
    return constraints


def _taken(plan: Plan, rule: Rule, values: Any) -> Any:
    steps = _steps(plan, rule)
    match rule.take:
        case "each":
            return values[steps]
        case "last":
            return values[steps[-1]]
        case "energy" | "hours":
            return cp.sum(values[steps]) * plan.hours
        case "change":
            later = steps[np.isin(steps - 1, steps)]
            return values[later] - values[later - 1] if later.size else None
    raise NotImplementedError(f"a rule that takes {rule.take}")


def _steps(plan: Plan, rule: Rule) -> Any:
    if rule.days or rule.so_far:
        raise NotImplementedError("a rule with days or so_far")
    return plan.during(rule.window)


def _words(rule: Rule) -> tuple[str, ...]:
    return (rule.of,) if isinstance(rule.of, str) else rule.of or ()
