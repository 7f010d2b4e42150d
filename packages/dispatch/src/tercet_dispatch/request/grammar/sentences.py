"""Cut a sentence into statements. Every way to cut it is tried, and the best ways must agree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from tercet_dispatch.case import Case
from tercet_dispatch.request.grammar import settings
from tercet_dispatch.request.grammar.clause import MOODS, THINGS, Clause, Statement, UnclearError
from tercet_dispatch.request.grammar.limits import limit
from tercet_dispatch.request.language import Token

JOINTS = ("and", "comma", "or", "colon", "dash")
MAX_CLAUSE_TOKENS = 32
MAX_PARSES = 8


@dataclass(frozen=True)
class Parsed:
    clause: Clause
    statement: Statement
    joint: tuple[Token, ...]  # what stands between it and the clause before


class SentenceError(Exception):
    def __init__(self, tokens: tuple[Token, ...], unclear: UnclearError) -> None:
        super().__init__(unclear.why)
        self.tokens, self.unclear = tokens, unclear


def parse_sentence(tokens: tuple[Token, ...], case: Case) -> list[Parsed]:
    # parses[i] holds the ways to read tokens[:i], each with a count of the commas that it reads across.
    parses: dict[int, list[tuple[int, list[Parsed]]]] = {0: [(0, [])]}
    doubts: list[SentenceError] = []
    for end_of_last in range(len(tokens)):
        start = next(
            (i for i in range(end_of_last, len(tokens)) if tokens[i].kind not in JOINTS), len(tokens)
        )
        for strain, before in sorted(parses.get(end_of_last, []), key=lambda parse: parse[0])[:MAX_PARSES]:
            if start == len(tokens):
                parses.setdefault(start, []).append((strain, before))
            for end in range(start + 1, min(start + MAX_CLAUSE_TOKENS, len(tokens)) + 1):
                clause, joint = Clause(tokens[start:end], case), tokens[end_of_last:start]
                try:
                    parsed = _parse_clause(clause, joint, before)
                except UnclearError as unclear:
                    if (joint or not before) and (end == len(tokens) or tokens[end].kind in JOINTS):
                        doubts.append(SentenceError(clause.tokens, unclear))
                    continue
                if parsed:
                    parses.setdefault(end, []).append((strain + _strain(parsed, before), [*before, parsed]))

    if not (whole := parses.get(len(tokens))):
        raise _failure(tokens, max(parses), doubts)
    least = min(strain for strain, _ in whole)
    best = [parse for strain, parse in whole if strain == least]
    if len({_meaning(parse) for parse in best}) > 1:
        raise SentenceError(
            tokens, UnclearError("it can be read in two ways. Give each requirement its own sentence")
        )
    return _share_windows(best[0], tokens)


def _parse_clause(clause: Clause, joint: tuple[Token, ...], before: list[Parsed]) -> Parsed | None:
    last = before[-1] if before else None
    if clause.tokens[-1].kind in (*JOINTS, "the", "from", "by"):
        return None
    if any(token.kind == "or" for token in joint):
        # "not above 1.05 or below 0.95": the negation reaches across "or".
        if not (last and last.statement.rules and last.clause.has("not")) or clause.has("not"):
            return None
        clause = replace(clause, tokens=(replace(last.clause.of("not")[0], value=""), *clause.tokens))
    statement = (
        settings.objective(clause)
        or settings.plan(clause)
        or settings.outage(clause)
        or settings.scaling(clause)
        or limit(clause, last.statement if last else None)
    )
    if statement is None or (last and not _may_follow(last, clause, statement, joint)):
        return None
    if statement.rules and not clause.has("not", "must") and clause.has("above", "below"):
        if any(earlier.clause.has("not") and earlier.clause.has("above", "below") for earlier in before):
            raise UnclearError(
                "the negation before it may or may not reach this far. Give it its own sentence"
            )
    return Parsed(clause, statement, joint)


def _may_follow(last: Parsed, clause: Clause, statement: Statement, joint: tuple[Token, ...]) -> bool:
    if any(token.kind != "colon" for token in joint):
        return True
    is_heading = last.statement.objective or last.clause.has("plan")
    if joint:
        return bool(is_heading or last.statement == Statement())
    opens = clause.tokens[0].kind
    if statement.objective:  # "keep import under 2 MW at least cost"
        return opens in ("goal", "minimise", "at", "link", "to") and not is_heading
    return bool(
        is_heading
        and (
            opens == "must"
            or (opens == "not" and clause.tokens[0].value == "no")
            or (opens == "is" and statement.scale)
        )
    )


def _strain(parsed: Parsed, before: list[Parsed]) -> int:
    return 2 * len(parsed.clause.of("comma")) + bool(before and not parsed.joint)


def _meaning(parse: list[Parsed]) -> frozenset[object]:
    return frozenset(
        fact
        for s in (parsed.statement for parsed in parse)
        for fact in (s.objective, s.plan, *s.unavailable, *s.scale, *s.rules)
        if fact
    )


def _failure(tokens: tuple[Token, ...], understood: int, doubts: list[SentenceError]) -> SentenceError:
    start = next((i for i in range(understood, len(tokens)) if tokens[i].kind not in JOINTS), 0)
    if open_doubts := [doubt for doubt in doubts if doubt.tokens[-1].end >= tokens[start].end]:
        return open_doubts[0]
    while start and tokens[start - 1].kind not in ("and", "comma"):
        start -= 1
    return SentenceError(
        tokens[start:], UnclearError("these words do not form a requirement that a spec can hold")
    )


def _share_windows(parse: list[Parsed], tokens: tuple[Token, ...]) -> list[Parsed]:
    """Settle how far a time or a place reaches, or refuse where that is open."""
    parse = list(parse)
    for index, (left, right) in enumerate(pairwise(parse)):
        if _are_two_sides(left, right) and left.clause.has("span") != right.clause.has("span"):
            if any(token.kind == "comma" for token in right.joint):
                raise SentenceError(
                    tokens, UnclearError("the time may belong to one limit or both. Repeat it")
                )
            timed = left if left.clause.has("span") else right
            parse[index : index + 2] = [_during(left, timed), _during(right, timed)]
    for why in _open_questions(parse):
        raise SentenceError(tokens, UnclearError(why))
    return parse


def _are_two_sides(left: Parsed, right: Parsed) -> bool:
    if not (left.statement.rules and right.statement.borrowed_subject):
        return False
    first, second = left.statement.rules[0], right.statement.rules[0]
    return (
        first.quantity == second.quantity
        and (first.min is None) != (second.min is None)
        and (first.max is None) != (second.max is None)
    )


def _during(parsed: Parsed, timed: Parsed) -> Parsed:
    if parsed is timed or parsed.clause.has("all_day"):
        return parsed
    rules = tuple(
        r.model_copy(update={"window": w}) for r in parsed.statement.rules for w in timed.clause.windows()
    )
    clause = replace(parsed.clause, tokens=(*parsed.clause.tokens, *timed.clause.of("span")))
    return Parsed(clause, replace(parsed.statement, rules=rules), parsed.joint)


def _open_questions(parse: list[Parsed]) -> Iterator[str]:
    for index, earlier in enumerate(parse):
        for later in parse[index + 1 :]:
            a, b = earlier.statement, later.statement
            untimed = (b.rules or b.unavailable or b.scale) and not later.clause.has("span", "all_day")
            if a.rules and untimed and earlier.clause.fits("(link |part_of_day |comma )*span .*"):
                yield "the opening time may or may not cover what follows. Give each requirement its own sentence"
            if a.rules and b.rules and a.rules[0].quantity == b.rules[0].quantity:
                one_sided = all((r.min is None) != (r.max is None) for r in (a.rules[0], b.rules[0]))
                placed = [
                    bool({t.kind for t in s.subject} & {*THINGS, "buses", "all", "everywhere"})
                    for s in (a, b)
                ]
                if (
                    one_sided
                    and (a.rules[0].min is None) != (b.rules[0].min is None)
                    and placed[0] != placed[1]
                ):
                    yield "the place may belong to one limit or both. Repeat it"
    for left, right in pairwise(parse):
        a, b = left.statement, right.statement
        bare = not any(token.kind == "comma" for token in right.joint)
        if not (bare and b.rules and right.clause.has("span") and not left.clause.has("span", "all_day")):
            continue
        is_outage = not b.subject
        alike = a.rules and a.rules[0].quantity == b.rules[0].quantity and not b.borrowed_subject
        if alike or (is_outage and (a.unavailable or (a.objective and not right.clause.has(*MOODS)))):
            yield "the time may belong to one part or both. Give each part its own sentence"
