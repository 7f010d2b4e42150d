"""Each amount and time must be used, and on the side that its small words give it."""

from collections.abc import Iterator

from tercet_dispatch.clock import DAY
from tercet_dispatch.language.audit import contents
from tercet_dispatch.language.audit.evidence import Place
from tercet_dispatch.language.words.amounts import Amount
from tercet_dispatch.language.words.scanner import says
from tercet_dispatch.language.words.times import Time

_OF_THE_GRID = ("kW", "kvar", "kWh", "kVA", "kV", "A", "pu", "%", "price", "per kW")
_OTHER = {"min": "max", "max": "min"}
_WAKING_HOURS, _WORKING_HOURS = range(5 * 60, 22 * 60 + 1), range(6 * 60, 19 * 60 + 1)


def of_amount(at: Place) -> Iterator[str]:
    amount, text, case, named = at.word.amount, at.word.text, at.evidence.case, at.evidence.named
    assert amount
    derived, itself = contents.derived(amount, case, named), contents.converted(amount, case, named)
    if not any(contents.is_among(number, derived) for number in contents.numbers(at.evidence.fragments)):
        if _must_be_used(amount, at) and not at.is_set_aside:
            yield f"{text} is not used"
        return

    rules = [rule for fragment in at.said for rule in fragment.get("rules", ())]
    bounds = [
        (rule, key)
        for rule in rules
        for key in _OTHER
        if rule.get(key) and contents.is_among(rule[key], itself)
    ]
    sides = {_OTHER[key] if rule[key] < 0 else key for rule, key in bounds}
    side = _side(at) if amount.high is None and amount.value > 0 else None
    if side and sides - {side} and (side not in sides or len(rules) == 1):
        yield f"its words make {text} {'an upper' if side == 'max' else 'a lower'} limit"

    rated = [device.rating_kva for device in case.devices if device.name in contents.named(at.said, case)]
    if (
        amount.unit == "kW"
        and bounds
        and rated
        and amount.value > 2 * sum(rated)
        and all("of" in rule for rule, _ in bounds)
    ):
        yield f"{text} is far above the rating"

    devices = {device.name for device in case.devices}
    totals = {
        rule.get("total", False) for rule, _ in bounds if len(contents.named([rule], case) & devices) > 1
    }
    if totals == {True} and says(at.clause, "each"):
        yield "it says each"
    if totals == {False} and any(word.says("together") and "total" not in word.text for word in at.clause):
        yield "it says together"

    factors = {table.get("factor", 1) for table in contents.tables(at.said)}
    factors |= {factor for fragment in at.said for factor in fragment.get("scale", {}).values()}
    for way, wrong in (("up", 1 - amount.value / 100), ("down", 1 + amount.value / 100)):
        if amount.unit == "%" and contents.is_among(wrong, factors):
            yield from (f'it says "{word.text}"' for word in (*at.after(), *at.before(2)) if word.says(way))


def _must_be_used(amount: Amount, at: Place) -> bool:
    """Not so "the 400 kW diesel", "the 33 kV side" and "half term"."""
    if not amount.unit:
        return amount.value % 100 in (0, 30) and 100 <= amount.value < 2400  # a limit, or a time such as 1400
    is_a_size = any(amount[:2] == (device.p_max_kw, "kW") for device in at.evidence.case.devices)
    is_a_word = (amount.unit == "kV" and amount.value % 1 == 0) or (
        amount.unit == "%" and at.word.text.isalpha()
    )
    return amount.unit in _OF_THE_GRID and not is_a_size and not is_a_word


def _side(at: Place) -> str | None:
    """By the nearest comparison in its clause. An odd count of negations turns above and below round."""
    if says(at.after(), "or_less", "or_more"):
        return "max" if says(at.after(), "or_less") else "min"
    earlier = at.before(at.index - at.clause_span.start)
    for distance, word in enumerate(earlier[:-5:-1]):
        if word.amount or word.time or (word.text == "min" and distance):  # as in "min cost"
            return None
        if word.says("most", "least"):
            return "max" if word.says("most") else "min"
        if word.says("above", "below"):
            side, denials = "min" if word.says("above") else "max", sum(w.says("not") for w in earlier)
            if denials % 2:
                return _OTHER[side]
            # A negation may reach in from another clause, or hide in "keep it from rising above".
            is_unsure = (says(at.sentence, "not") and not denials) or any(w.text == "from" for w in earlier)
            return None if is_unsure else side
    return None


def of_time(at: Place) -> Iterator[str]:
    time, text = at.word.time, at.word.text
    assert time
    if not _is_used(time, at):
        is_about_a_unit = at.said or any(word.name and word.name.kind != "bus" for word in at.clause)
        is_stamp = time.shape == "at" and text[0].isdigit() and not says(at.before(4), "sorry", "back")
        if (
            (is_about_a_unit or time.shape == "days")
            and not is_stamp
            and text.removeprefix("at ") not in at.evidence.named
            and not at.is_set_aside
        ):
            yield f"{text} is not used"
        return
    if time.shape == "days" or any(table.keys() & {"arrive", "depart"} for table in contents.tables(at.said)):
        return
    if _is_half_guessed(time, at):
        yield f"{text} could be am or pm"

    starts, ends = ({reading[edge] % DAY for reading in time.readings} for edge in (0, 1))
    opens, closes = contents.edges(at.said)
    starts_one, ends_one = ends & opens and not ends & closes, starts & closes and not starts & opens
    ways = {"range": starts_one and ends_one, "until": starts_one, "before": starts_one, "from": ends_one}
    is_turned = ways.get(time.shape) and starts != {0}
    if is_turned and not says(at.sentence, "only", "except", "back", "not"):
        yield f'it says "{text}"'
    if not is_turned and at.said and says(at.before(), "except") and not says(at.sentence, "not", "back"):
        yield f'it says "{at.before()[0].text} {text}"'


def _is_used(time: Time, at: Place) -> bool:
    given, fragments = {edge for reading in time.readings for edge in reading[:2]}, at.evidence.fragments
    if time.shape == "days":
        days = {day for table in contents.tables(fragments) for day in table.get("days") or ()}
        return given <= days or given == {1, at.evidence.case.days}
    minutes = {minute % DAY for minute in given}
    return minutes == {0} or any(minutes & edges for edges in contents.edges(fragments))


def _is_half_guessed(time: Time, at: Place) -> bool:
    """With nothing else to go by, "9 to 5" is the working day, and "5 to 7" is anybody's guess."""
    words, used = at.evidence.words, set().union(*contents.edges(at.said))
    picked = [r for r in time.readings if r.half and {r.start % DAY, r.end % DAY} <= used]
    if (
        not picked
        or says(words[2 * (words[1].text in ",.!") :] if words[1:] else (), "part_of_day", "peak")
        or any(w.time and not w.time.readings[0].half for w in words)
    ):
        return False
    rivals = [r for r in time.readings if r.half != "long" and r != picked[0] and r.start <= r.end]
    is_usual = picked[0].start in _WORKING_HOURS and picked[0].end in _WORKING_HOURS
    return not is_usual or any(r.start in _WAKING_HOURS and r.end in _WAKING_HOURS for r in rivals)
