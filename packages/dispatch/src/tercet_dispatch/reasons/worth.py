"""What one more kW or kvar from a device would save, cause by cause, and why it goes no further."""

import math
from collections import defaultdict

from tercet_dispatch.devices import Device
from tercet_dispatch.reasons.answers import Worth
from tercet_dispatch.reasons.multipliers import Multipliers, Savings
from tercet_dispatch.reasons.question import least_kw
from tercet_dispatch.reasons.solved import Solved
from tercet_dispatch.spec import Limit
from tercet_dispatch.spec.wording import amount, listed, weights_words

SLIGHT, MATTERS = 2e-4, 1e-2  # of what a kW of supply is usually worth
BALANCED = 0.05  # of that, or of the largest share
STORED = {"soc": "its stored energy, at other times", "drawn_kwh": "what it draws at other times"}
IN_BALANCE = "These balance: neither more nor less would gain anything."
NO_ENERGY = {"peak_import", "voltage_deviation"}  # objectives that count kW, and not kWh


def worth(solved: Solved, device: Device, power: str, step: int, way: int) -> tuple[Worth, list[Limit]]:
    """In the first objective that cares. Also the limits that have a share."""
    for rank in solved.ranks:
        savings = rank.savings(device, power, step, way)
        least = SLIGHT * rank.usual
        limits = {
            k: share for k, share in savings.limits.items() if k in solved.binding and abs(share) > least
        }
        shares = _shares(solved, rank, savings._replace(limits=limits), step, way * (power == "p_kw"))
        shares = {cause: share for cause, share in shares.items() if abs(share) > least}
        if any(abs(share) > MATTERS * rank.usual for share in shares.values()):
            break
    verdict = _verdict(solved, device, power, step, way, [*shares.values()], rank.usual)
    if verdict == IN_BALANCE and len(shares) == 1:  # that is noise around a least value
        shares = {}
    held = [weights_words(weights, solved.case) for weights, _ in rank.problem.ceilings]
    is_energy = not rank.weights.keys() <= NO_ENERGY
    unit = ("kW" if power == "p_kw" else "kvar") + "h" * is_energy
    verb = "absorbed by" if power == "q_kvar" else "drawn by"
    verb = verb if way < 0 else "shed by" if device.has("shed_kw") else "from"
    hours = solved.problem.hours if is_energy else 1
    found = Worth(
        move=f"One more {unit} {verb} {device.name} at {solved.problem.times[step]}",
        objective=solved.label(rank.weights) + (f", with no more {listed(held)}" if held else ""),
        shares={cause: share / hours for cause, share in shares.items()},
        verdict=verdict,
    )
    return found, [*limits]


def _shares(solved: Solved, rank: Multipliers, savings: Savings, step: int, kw: int) -> dict[str, float]:
    problem, weights, imported = solved.problem, rank.weights, solved.operation.flow.import_kw
    shares: dict[str, float] = defaultdict(float)
    supply, network = "energy at the substation", "losses"
    if not problem.suits_distflow:
        network = "losses, and any load that follows the voltage"
    if problem.islanded[step]:
        supply = network = "what the rest of the island must then give"
    elif imported[step] > imported.max() - 1 and (problem.case.demand_charge or rank.has_peak):
        tariff = problem.profile("price") if imported[step] > 0 else problem.export_price
        shares[supply] = kw * weights.get("cost", 0) * tariff[step] * problem.hours
        supply = "the peak of import"
    shares[supply] += savings.supply - sum(shares.values())
    shares["the voltages" if "voltage_deviation" in weights else network] += savings.network
    shares["its own cost" if "cost" in weights else "its own part in that"] += savings.own
    for limit, share in savings.limits.items():
        is_stored = limit.source == "device" and limit.series in STORED
        shares[
            STORED[limit.series] if is_stored else supply if limit.source == "island" else f'"{limit.says}"'
        ] += share
    return shares


def _verdict(
    solved: Solved, device: Device, power: str, step: int, way: int, shares: list[float], usual: float
) -> str:
    x = {name: float(values[step]) for name, values in solved.operation.devices[device.name].items()}
    ratings = [float(each[step]) for each in solved.problem.ratings[device.name][:5]]
    back, end = (ratings[:2] if power == "p_kw" else ratings[2:4])[::way]
    least = SLIGHT * usual
    net, small, unit = sum(shares), least_kw(device), "kW" if power == "p_kw" else "kvar"
    if net > least and solved.ranks[0].may_stop(device) and not x["on"]:
        return "That pays once it is on, but being on has its own costs and rules."
    if net > least and abs(x[power] - end) <= small:
        most = "all of its forecast" if device.follows_weather and power == "p_kw" else "its limit"
        return f"More would pay, but it is at {most}, {amount(round(abs(end), 1), unit)}."
    if net > least and math.hypot(x["p_kw"], x["q_kvar"]) >= ratings[4] - small:
        return f"More would pay, but it is at its rating of {amount(ratings[4], 'kVA')}."
    if net < -least and abs(x[power]) <= small:
        return "That does not pay."
    if (
        net < -least
        and min(abs(x[power] - low) for low in (back, getattr(device, "p_min_kw", back))) <= small
    ):
        return "That does not pay, so it keeps to its minimum."
    if abs(net) <= BALANCED * max([usual / (1 if power == "p_kw" else 10), *map(abs, shares)]):
        return IN_BALANCE
    return "Something that these figures leave out holds it there."
