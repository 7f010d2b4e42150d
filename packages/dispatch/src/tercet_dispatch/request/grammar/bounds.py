"""The numeric part of a limit: "at most 2 MW", "never below 30%", "0.95 to 1.05", "within ±5%"."""

import re
from dataclasses import dataclass
from typing import Literal

from tercet_dispatch.request.grammar.clause import Clause, UnclearError
from tercet_dispatch.request.language import Amount

COMPARISONS = ("cap", "floor", "above", "below")
_NUMBER = "(amount|signed)"


@dataclass(frozen=True)
class Bounds:
    low: float | None
    high: float | None
    unit: str | None
    # How it was said: a comparison or range, "limit … to", "within" or ±, or "no …".
    form: Literal["plain", "limit", "within", "either_way", "none"] = "plain"


def read_bounds(clause: Clause) -> Bounds | None:
    amounts: list[Amount] = clause.values("amount", "signed")
    negations = clause.of("not")
    if len(negations) > 1:
        raise UnclearError("it holds two negations", "import at most 2.5 MW")
    if (
        negations
        and re.search(r"not (?!.*(above|below).* must).*\bmust\b", clause.shape())
        and negations[0].value != "no"
    ):
        raise UnclearError("it could lift a limit or set one", "import at most 2.5 MW")
    if len(amounts) == 1:
        return _single(clause, amounts[0])
    if len(amounts) == 2 and not negations:
        return _pair(clause, amounts[0].with_unit_of(amounts[1]), amounts[1].with_unit_of(amounts[0]))
    if (
        not amounts
        and negations
        and not clause.has(*COMPARISONS, "limit", "within", "between", "exactly", "either_way")
    ):
        return Bounds(None, 0, None, "none")
    return None


def _single(clause: Clause, amount: Amount) -> Bounds | None:
    value, unit = amount.value, amount.unit
    if clause.has("between") or (
        clause.has("by")
        and not re.search("by (cap|above)|(cap|above) by", clause.shape())
        and "curtail" not in clause.values("quantity")
        and not clause.has("deviation")
    ):
        return None
    sides = _sides(clause)
    if sides is None or len(sides) > 1:
        return None
    if clause.has("either_way", "within"):
        if sides == {"min"} or value < 0 or (clause.has("not") and not sides):
            return None
        return Bounds(None, value, unit, "either_way" if clause.has("either_way") else "within")
    if sides:
        return (
            None
            if clause.has("exactly")
            else Bounds(value, None, unit)
            if sides == {"min"}
            else Bounds(None, value, unit)
        )
    if clause.has("not"):
        return None
    if clause.has("limit") or (clause.has("only") and clause.has("may")):
        return Bounds(None, value, unit, "limit") if value >= 0 else None
    if clause.has("may"):
        return None
    if clause.has("exactly") or (clause.has("run") and clause.has("at", "to") and unit in ("kW", "kvar")):
        return Bounds(value, value, unit)
    if value == 0 and unit != "%":
        return Bounds(None, 0, unit, "none")
    return (
        Bounds(value, None, unit)
        if clause.fits(r".*must.* amount (link )?soc.*")
        and unit == "%"
        and clause.of("quantity")[-1].end - clause.of("quantity")[-1].start == len("reserve")
        else None
    )


def _sides(clause: Clause) -> set[str] | None:
    """Which side each comparison sets. None if the words do not fit together."""
    number, negation = clause.of("amount", "signed")[0], next(iter(clause.of("not")), None)
    sides, turned = set(), False
    for word in clause.of(*COMPARISONS):
        comes_first = word.start <= number.start
        if word.kind in ("cap", "floor"):
            if comes_first and word.value == "after":
                return None
            if word.value == "down to" and not clause.has("may"):
                raise UnclearError("it could be a floor or a ceiling", "voltage at least 0.93")
            sides.add("max" if word.kind == "cap" else "min")
            continue
        if not comes_first:
            return None
        if negation is None:
            _check_is_an_order(clause, crossing=word.value == "crossing")
        elif negation.start > word.start and negation.value != "banned":
            return None
        turned = negation is not None
        sides.add("max" if (word.kind == "below") != turned else "min")
    if len(clause.of("above", "below")) > 1 or (negation and sides and not turned):
        return None
    return sides


def _check_is_an_order(clause: Clause, crossing: bool) -> None:
    if clause.has("may"):
        raise UnclearError("it permits something but sets no limit", "import at most 2.5 MW")
    if (crossing or clause.has("is")) and not clause.has("must", "want"):
        raise UnclearError("it could describe a problem or set a limit", "keep voltage above 0.95")


def _pair(clause: Clause, first: Amount, second: Amount) -> Bounds | None:
    shape = clause.shape()
    if first.unit != second.unit and not (
        re.search("amount either_way amount", shape) and second.unit == "%"
    ):
        return None
    if re.search("amount either_way amount", shape) and not clause.has(*COMPARISONS):
        spread = first.value * second.value / 100 if first.unit != second.unit else second.value
        if first.unit == "%" and first.value < 50:  # "1.0 ± 5%": the centre took the unit of the spread
            return Bounds(first.value * (100 - second.value), first.value * (100 + second.value), "%")
        return Bounds(first.value - spread, first.value + spread, first.unit)
    chained = re.fullmatch(f"{_NUMBER} (cap|below) .* (cap|below) {_NUMBER}( .*)?", shape)
    joined = re.search(
        f"(between|within|limit)( link| colon)? {_NUMBER} (and|comma) {_NUMBER}|{_NUMBER} (to|dash) {_NUMBER}",
        shape,
    )
    if len(clause.of(*COMPARISONS)) != (2 if chained else 0) or not (chained or joined):
        return None
    if clause.has("either_way", "exactly", "by"):
        return None
    if first.value > second.value:
        raise UnclearError("the lower limit is above the upper one", "voltage between 0.95 and 1.05")
    return Bounds(first.value, second.value, first.unit)
