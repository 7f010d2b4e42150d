"""The numeric part of a limit: "at most 2 MW", "never below 30%", "0.95 to 1.05", "within ±5%"."""

from dataclasses import dataclass
from typing import Literal

from tercet_dispatch.request.grammar.clause import Clause, UnclearError
from tercet_dispatch.request.language import Amount

Range = tuple[float | None, float | None]

COMPARISONS = ("cap", "floor", "above", "below")
_NUMBER = "(amount|signed)"
_EXAMPLE = "import at most 2.5 MW"


@dataclass(frozen=True)
class Bounds:
    low: float | None
    high: float | None
    unit: str | None
    # How it was said: a comparison or range, "limit … to", "within" or ±, or "no …".
    form: Literal["plain", "limit", "within", "either_way", "none"] = "plain"

    @property
    def is_two_sided(self) -> bool:
        return self.form == "either_way" or (self.low is not None and self.high is not None)

    @property
    def is_plain_zero(self) -> bool:
        """Zero needs no unit."""
        return self.unit is None and not self.low and not self.high

    def directed(self, sign: int) -> Range:
        """Export, charging and absorbing count against the sign of the spec's quantity."""
        if self.form == "either_way" and self.high is not None:
            return -self.high, self.high
        if sign < 0 and min(self.low or 0, self.high or 0) < 0:
            raise UnclearError("the minus sign could be meant once or twice", "export at most 500 kW")
        return self.times(sign)

    def times(self, factor: float) -> Range:
        low, high = (None if bound is None else bound * factor for bound in (self.low, self.high))
        return (low, high) if factor > 0 else (high, low)


def read_bounds(clause: Clause) -> Bounds | None:
    amounts: list[Amount] = clause.values("amount", "signed")
    if len(clause.of("not")) > 1:
        raise UnclearError("it holds two negations", _EXAMPLE)
    if clause.says_not and clause.holds("not( .*)? must"):  # "don't keep import below 2 MW"
        raise UnclearError("it could lift a limit or set one", _EXAMPLE)
    if len(amounts) == 1 and not clause.has("between"):
        return _single(clause, amounts[0])
    if len(amounts) == 2 and not clause.has("not", "exactly", "by"):
        return _pair(clause, *amounts)
    is_bare = not clause.has(*COMPARISONS, "limit", "within", "between", "exactly", "either_way")
    return Bounds(None, 0, None, "none") if not amounts and clause.has("not") and is_bare else None


def _single(clause: Clause, amount: Amount) -> Bounds | None:
    value, unit = amount.value, amount.unit
    is_a_difference = clause.has("deviation") or "curtail" in clause.values("quantity")
    if clause.has("by") and not is_a_difference:  # "exceed by 100 kW" is not a level
        return None
    sides = _sides(clause)
    if sides is None or len(sides) > 1 or (clause.has("not") and not sides):
        return None
    if clause.has("either_way", "within"):
        form: Literal["either_way", "within"] = "either_way" if clause.has("either_way") else "within"
        return Bounds(None, value, unit, form) if sides != {"min"} and value >= 0 else None
    if not sides:
        return _without_comparison(clause, value, unit)
    if clause.has("exactly"):
        return None
    return Bounds(value, None, unit) if sides == {"min"} else Bounds(None, value, unit)


def _without_comparison(clause: Clause, value: float, unit: str | None) -> Bounds | None:
    if clause.has("limit") or (clause.has("only") and clause.has("may")):
        return Bounds(None, value, unit, "limit") if value >= 0 else None
    if clause.has("may"):
        return None
    if clause.has("exactly") or (clause.holds("run .*(at|to) amount") and unit in ("kW", "kvar")):
        return Bounds(value, value, unit)
    if value == 0 and unit != "%":
        return Bounds(None, 0, unit, "none")
    return Bounds(value, None, unit) if "reserve" in clause.values("quantity") else None


def _sides(clause: Clause) -> set[str] | None:
    """Which side each comparison sets. None if the words do not fit together."""
    number, negation = clause.of("amount", "signed")[0], next(iter(clause.of("not")), None)
    strict = clause.of("above", "below")
    if len(strict) > 1 or (negation and not strict):
        return None
    if any(word.start > number.start and word.words[0] in "<=>≤≥" for word in clause.of(*COMPARISONS)):
        raise UnclearError("the sign is about the number. Put the quantity first", _EXAMPLE)
    sides = set()
    for word in clause.of("cap", "floor"):
        if word.value == "after" and word.start < number.start:
            return None
        if word.value == "down to" and not clause.has("may"):
            raise UnclearError("it could be a floor or a ceiling", "voltage at least 0.93")
        sides.add("max" if word.kind == "cap" else "min")
    for word in strict:
        if word.start > number.start or (
            negation and negation.start > word.start and negation.value != "banned"
        ):
            return None
        if negation is None:
            _check_is_an_order(clause, crossing=word.value == "crossing")
        elif (
            clause.says_not and clause.wrote("is|are", "not") and not clause.has("must", "want", "to", "may")
        ):
            raise UnclearError("it could describe a problem or set a limit", "keep voltage above 0.95")
        sides.add("max" if (word.kind == "below") == (negation is None) else "min")
    return sides


def _check_is_an_order(clause: Clause, crossing: bool) -> None:
    if clause.holds("from (above|below)"):  # "keep dg1 from dropping below 100 kW"
        raise UnclearError("it could be a floor or a ceiling", "dg1 at least 100 kW")
    if clause.has("may"):
        raise UnclearError("it permits something but sets no limit", _EXAMPLE)
    if (crossing or clause.has("is")) and not clause.has("must", "want"):
        raise UnclearError("it could describe a problem or set a limit", "keep voltage above 0.95")


def _pair(clause: Clause, first: Amount, second: Amount) -> Bounds | None:
    if clause.holds("amount either_way amount") and not clause.has(*COMPARISONS):
        if second.unit == "%" and first.unit != "%":  # "11 kV ± 3%"
            second = Amount(first.value * second.value / 100, first.unit)
        first, second = first.with_unit_of(second), second.with_unit_of(first)
        centre, spread = first.value, second.value
        return Bounds(centre - spread, centre + spread, first.unit) if first.unit == second.unit else None

    first, second = first.with_unit_of(second), second.with_unit_of(first)
    comparisons = len(clause.of(*COMPARISONS))
    is_chain = comparisons == 2 and clause.holds(f"^{_NUMBER} (cap|below) .* (cap|below) {_NUMBER}")
    is_range = comparisons == 0 and clause.holds(
        f"(between|within|limit)( link| colon| is)? {_NUMBER} (and|comma) {_NUMBER}"
        f"|{_NUMBER} (to|dash) {_NUMBER}"
    )
    if first.unit != second.unit or clause.has("either_way") or not (is_chain or is_range):
        return None
    if first.value > second.value:
        raise UnclearError("the lower limit is above the upper one", "voltage between 0.95 and 1.05")
    return Bounds(first.value, second.value, first.unit)
