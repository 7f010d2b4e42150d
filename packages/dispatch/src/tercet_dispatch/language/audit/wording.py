"""Each name must be heeded, and so must each word that changes what its neighbours mean."""

from collections.abc import Iterator

from tercet_dispatch.language.audit import contents
from tercet_dispatch.language.audit.evidence import Place
from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.language.words.clauses import next_in_list
from tercet_dispatch.language.words.scanner import says


def of_name(at: Place) -> Iterator[str]:
    name, text, case, words = at.word.name, at.word.text, at.evidence.case, at.evidence.words
    assert name
    if name.kind == "stranger":
        if says(at.clause, "out") or (name.form == "name" and (at.said or not text.isalpha())):
            yield f"{text} is nothing that a plan of {case.name} can change"
        return
    is_used = bool(contents.with_units(name.words, case) & at.evidence.named)
    exceptions = [word.text for word in at.before(2) if word.says("except")]
    if (
        exceptions
        and len(at.said) == 1
        and {*name.words} & contents.named(at.said, case)
        and not any(word.says("back") or word.text == "use" for word in at.sentence)
    ):
        yield f'it says "{exceptions[0]} {text}"'

    if name.kind == "bus":
        is_source = case.slack_bus in case.buses_called(name.words[0])
        if not is_used and not is_source and any(map(_is_of_every_bus, contents.tables(at.said))):
            yield f"it names {text}"
    elif not at.said:
        if not is_used and says(at.clause, "out") and not says(at.clause, "not") and not at.is_set_aside:
            yield f"{text} may be out"
    elif (n := next_in_list(words, at.index)) and words[n - 1].text != "," and (other := words[n].name):
        is_other_used = bool({*other.words} & at.evidence.named)
        if name.form == other.form == "name" and is_used != is_other_used:
            yield f"it names both {name.words[0]} and {other.words[0]}"


def _is_of_every_bus(table: Fragment) -> bool:
    is_voltage = table.get("quantity") in ("voltage", "unbalance") and "of" not in table
    is_load = "load" in table or (
        "factor" in table and table.get("forecast", "load") == "load" and "bus" not in table
    )
    return is_voltage or is_load


def of_word(at: Place) -> Iterator[str]:
    word, case, tables = at.word, at.evidence.case, [*contents.tables(at.said)]
    if word.says("if") and _is_a_condition(at):
        yield f'"{word.text}" sets a condition'
    if word.says("zone") and any(contents.edges(at.evidence.fragments)):
        yield f'times are the case\'s own, and it says "{word.text}"'
    if word.text == "likewise" and not at.said:
        yield 'it says "likewise"'
    has_days = any(other.time and other.time.shape == "days" for other in at.evidence.words)
    if word.says("today", "weekday") and case.days > 1 and not has_days:
        yield f"{word.text} could be any of the case's {case.days} days"
    if not any(fragment.keys() - {"objective"} for fragment in at.said):
        return

    is_timed = any(contents.edges(at.said))
    is_outage = any("unavailable" in table or table.get("min") == table.get("max") == 0 for table in tables)
    if word.says("out") and is_outage and any(w.says("not") and w.text != "nothing" for w in at.before()):
        yield f'it says "{at.before()[0].text} {word.text}"'
    if (
        word.says("back")
        and is_outage
        and not is_timed
        and not says(at.sentence, "not", "except", "only", "out")
    ):
        yield f'it says "{word.text}"'
    is_heeded = is_outage and word.text == "no need"
    if word.says("doubtful") and not is_heeded and not any(table.get("total") for table in tables):
        yield f'it says "{word.text}"'
    if word.says("fee") and not any(table.keys() & {"demand_charge", "start_cost"} for table in tables):
        yield f'it says "{word.text}"'
    if word.says("rate") and not any("change" in t.values() or "ramp_kw_per_h" in t for t in tables):
        yield f'it says "{word.text}"'
    is_of_a_stay = any(d.has("drawn_kwh") for d in case.devices if d.name in contents.named(at.said, case))
    if (
        word.says("part_of_day", "rest")
        and not (is_timed or is_of_a_stay)
        and at.index != at.clause_span.start
    ):
        yield f"it gives no hours for {word.text}"
    is_an_end = any(other.text in ("until", "till", "til", "through", "since") for other in at.clause)
    if word.says("other_day", "weekday") and case.days == 1 and not is_an_end:
        yield f'"{word.text}" may not be the day that is planned'


def _is_a_condition(at: Place) -> bool:
    """Not so in "if possible", "even if" and "what if"."""
    is_courtesy = any(word.text in ("you", "possible", "poss", "that") for word in at.after())
    is_query = any(word.text in ("what", "how", "even") for word in at.sentence)
    said = [
        f for word in at.sentence for passage in at.evidence.passages_with(word) for f in passage.readings
    ]
    return not is_courtesy and not is_query and any(fragment.keys() - {"objective"} for fragment in said)
