"""When a statement may hold, going by the times in the request, and how a statement takes its time."""

from collections.abc import Iterator, Sequence
from itertools import combinations, groupby, product

from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY, clock, steps_in
from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.language.tuned.options import HERE, Mark, Timing
from tercet_dispatch.language.words.scanner import Token
from tercet_dispatch.language.words.times import Stretch, Time

UNTIMED = Timing(((HERE, "untimed"),))
NEAREST = 3  # times further apart than this many are not read together

Window = tuple[int, int]


def timings(words: Sequence[Token], case: Case) -> list[Timing]:
    times = {n: word.time for n, word in enumerate(words) if word.time and word.time.shape != "days"}
    found = [UNTIMED, *_alone(times, case), *_together(times), *_lasting(times, words)]
    days = {
        n: word.time.readings[0] for n, word in enumerate(words) if word.time and word.time.shape == "days"
    }
    return found + [
        timing._replace(
            marks=(*timing.marks, (HERE, "time", n), (HERE, "on days")),
            spans=tuple(span | {"days": [day.start, day.end]} for span in timing.spans),
            uses=(*timing.uses, n),
        )
        for (n, day), timing in product(days.items(), found)
    ]


def window(start: int, end: int) -> Fragment:
    return {} if (end - start) % DAY == 0 else {"window": [clock(start % DAY), clock(end % DAY or DAY)]}


def plain_window(time: Time, reading: Stretch) -> Window | None:
    """What its own small word says: "until" ends a window, and "from" starts one."""
    if time.shape in ("until", "before"):
        return 0, reading.end or DAY
    return {"range": (reading.start, reading.end), "from": (reading.start % DAY, DAY)}.get(time.shape)


def _timing(
    how: str,
    windows: Sequence[Window],
    *picked: tuple[int, Stretch],
    is_deadline: bool = False,
    is_open: bool = False,
) -> Timing:
    marks: list[Mark] = [(HERE, how), (picked[0][0], how), (HERE, "time", picked[0][0])]
    marks += [(picked[0][0], "qualifier", n) for n, _ in picked[1:]]
    marks += [(n, f"half {reading.half}") for n, reading in picked if reading.half]
    uses = tuple(n for n, _ in picked)
    return Timing(tuple(marks), tuple(window(*edges) for edges in windows), uses, is_deadline, is_open)


def _alone(times: dict[int, Time], case: Case) -> Iterator[Timing]:
    for n, time in times.items():
        for reading in time.readings:
            at, picked = reading.start, (n, reading)
            if (edges := plain_window(time, reading)) and (edges[1] - edges[0]) % DAY:
                yield _timing("during", [edges], picked, is_open=time.shape != "range")
                yield _timing("outside", [edges[::-1]], picked, is_open=time.shape != "range")
            elif edges:
                yield _timing("during", [edges], picked)._replace(midnight=time.shape)
            elif at % DAY:
                yield _timing("up to", [(0, at)], picked)
                yield _timing("onward", [(at, DAY)], picked)
                yield _timing("one step", [(at, min(at + case.step_minutes, DAY))], picked)
            yield _timing(f"deadline {time.shape}", [(0, at)], picked, is_deadline=True)


def _together(times: dict[int, Time]) -> Iterator[Timing]:
    order = list(times)
    for first, second in combinations(order, 2):
        if order.index(second) - order.index(first) >= NEAREST:
            continue
        for one, other in product(times[first].readings, times[second].readings):
            picked = (first, one), (second, other)
            windows = [plain_window(times[n], reading) for n, reading in picked]
            if not (windows[0] or windows[1]):
                yield _timing("both deadlines", [(0, one.start), (0, other.start)], *picked, is_deadline=True)
            if windows[0] and windows[1]:
                yield _timing("both", [windows[0], windows[1]], *picked)
            if times[second].shape != "range" and (other.end - one.start) % DAY:
                yield _timing("start and end", [(one.start, other.end)], *picked)
                if times[first].shape != "range":
                    yield _timing("end and start", [(other.end, one.start)], *picked)
                elif (other.end - one.end) % DAY:
                    yield _timing("after it", [(one.end, other.end)], *picked)
    for n in (n for n in order if times[n].shape != "from"):
        yield from (_timing("from its end", [(r.end, DAY)], (n, r)) for r in times[n].readings if r.end % DAY)


def _lasting(times: dict[int, Time], words: Sequence[Token]) -> Iterator[Timing]:
    lengths = {
        m: round(60 * w.amount.value) for m, w in enumerate(words) if w.amount and w.amount.unit == "h"
    }
    for (n, time), (m, length) in product(times.items(), lengths.items()):
        for reading in time.readings if 0 < length < DAY else ():
            picked = (n, reading), (m, Stretch(0, 0))
            yield _timing("lasting", [(reading.end, reading.end + length)], *picked)
            yield _timing("ending", [(reading.start - length, reading.start)], *picked)


def timed(fragment: Fragment, timing: Timing, case: Case) -> Fragment | None:
    """None where a spec cannot hold this statement at that time."""
    if "price" in fragment:
        return None if timing.is_deadline or case.days > 1 else _priced(fragment["price"], timing, case)
    if timing.is_deadline:
        return _by_deadline(fragment, timing.spans)
    if timing.midnight and (stay := _stay(fragment.get("rules", [{}])[0], case)):
        half = [stay[0], "24:00"] if timing.midnight in ("until", "before") else ["00:00", stay[1]]
        timing = timing._replace(spans=({"window": half},))
    if timing.spans == ({},):
        return fragment
    rules, changes = [*fragment.get("rules", ())], [*fragment.get("adjust", ())]
    changes += [{"forecast": forecast, "factor": by} for forecast, by in fragment.get("scale", {}).items()]
    for word in fragment.get("unavailable", ()):
        if not case.devices_called(word):
            return None
        rules += [{"quantity": power, "of": word, "min": 0, "max": 0} for power in ("p_kw", "q_kvar")]
    settings = fragment.get("set", {})
    is_fixed = any(change.keys() - {"closed", "p_max_kw"} for change in settings.values())
    if is_fixed or fragment.keys() - {"rules", "adjust", "scale", "unavailable", "set", "island"}:
        return None
    if "island" in fragment:
        return {"island": fragment["island"] | timing.spans[0]} if len(timing.spans) == 1 else None
    parts = {
        "rules": [
            rule | (_within_stay(span, rule, case) if timing.is_open else span)
            for span in timing.spans
            for rule in rules
        ],
        "adjust": [change | span for span in timing.spans for change in changes],
        "set": {word: [change | span for span in timing.spans] for word, change in settings.items()},
    }
    return {key: part for key, part in parts.items() if part}


def _stay(rule: Fragment, case: Case) -> tuple[str, str] | None:
    """Of the one fleet that the rule is about, if that stays overnight."""
    devices = case.devices_called(rule["of"]) if isinstance(rule.get("of"), str) else ()
    stay = getattr(devices[0], "window", None) if len(devices) == 1 else None
    return stay if stay and stay[1] < stay[0] else None


def _within_stay(span: Fragment, rule: Fragment, case: Case) -> Fragment:
    """For such a fleet, "until 23:00" runs from its arrival, and "after 23:00" to its departure."""
    if "window" not in span or not (stay := _stay(rule, case)):
        return span
    (start, end), (arrive, depart) = span["window"], stay
    if start == "00:00" and not depart <= end <= arrive:
        start = arrive
    elif end == "24:00" and not depart <= start <= arrive:
        end = depart
    return span | {"window": [start, end]}


def _by_deadline(fragment: Fragment, spans: Sequence[Fragment]) -> Fragment | None:
    rules = fragment.get("rules", ())
    if not rules or any(rule["quantity"] not in ("soc", "drawn_kwh") for rule in rules):
        return None
    return {"rules": [rule | span | {"take": "last"} for span in spans for rule in rules]}


def _priced(new: tuple[float, float], timing: Timing, case: Case) -> Fragment | None:
    """A spec scales prices, so a new price is one factor for each stretch of the old: `new` is a·old + b."""
    old, changes = case.profiles["price"], []
    steps = sorted({step for span in timing.spans for step in steps_in(case.starts, span.get("window"))})
    for (was, _), run in groupby(enumerate(steps), key=lambda pair: (float(old[pair[1]]), pair[1] - pair[0])):
        held = [case.starts[step] for _, step in run]
        price = new[0] * was + new[1]
        if was <= 0 or price < 0:
            return None
        changes.append(
            {"forecast": "price", "factor": round(price / was, 6)}
            | window(held[0], held[-1] + case.step_minutes)
        )
    return {"adjust": changes} if changes else None
