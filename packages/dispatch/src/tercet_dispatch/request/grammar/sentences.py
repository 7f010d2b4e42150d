"""Cut a sentence into statements. Every way to cut it is tried, and the best ways must agree."""

from collections import defaultdict
from dataclasses import replace

from tercet_dispatch.case import Case
from tercet_dispatch.request.grammar.clause import Clause, Parsed, Statement, UnclearError
from tercet_dispatch.request.grammar.controls import control
from tercet_dispatch.request.grammar.forecasts import scaling
from tercet_dispatch.request.grammar.limits import limit
from tercet_dispatch.request.grammar.objectives import objective, plan
from tercet_dispatch.request.grammar.outages import outage
from tercet_dispatch.request.grammar.scope import settle_scope
from tercet_dispatch.request.language import Token

JOINTS = ("and", "comma", "or", "colon", "dash")
MAX_CLAUSE_TOKENS = 32
MAX_PARSES = 8

Tokens = tuple[Token, ...]


def parse_sentence(tokens: Tokens, case: Case) -> list[Parsed]:
    """Raises `UnclearError`, with the tokens that it concerns."""
    parses: dict[int, list[list[Parsed]]] = defaultdict(list, {0: [[]]})  # the ways to read tokens[:i]
    doubts: list[UnclearError] = []
    for cut in range(len(tokens)):
        start = _next_clause(tokens, cut)
        for before in sorted(parses.get(cut, []), key=_strain)[:MAX_PARSES]:
            if start == len(tokens) and not any(token.kind == "and" for token in tokens[cut:]):
                parses[start].append(before)
            for end in range(start + 1, min(start + MAX_CLAUSE_TOKENS, len(tokens)) + 1):
                try:
                    if parsed := _parse_clause(Clause(tokens[start:end], case), tokens[cut:start], before):
                        parses[end].append([*before, parsed])
                except UnclearError as doubt:
                    if (start > cut or not before) and (end == len(tokens) or tokens[end].kind in JOINTS):
                        doubts.append(doubt.about(tokens[start:end]))

    if len(tokens) not in parses:
        raise _failure(tokens, max(parses), doubts)
    least = min(map(_strain, parses[len(tokens)]))
    best = [parse for parse in parses[len(tokens)] if _strain(parse) == least]
    if len(set(map(_meaning, best))) > 1:
        raise UnclearError("it can be read in two ways. Give each requirement its own sentence")
    return settle_scope(best[0])


def _next_clause(tokens: Tokens, cut: int) -> int:
    return next((index for index in range(cut, len(tokens)) if tokens[index].kind not in JOINTS), len(tokens))


def _parse_clause(clause: Clause, joint: Tokens, before: list[Parsed]) -> Parsed | None:
    last = before[-1] if before else None
    if clause.tokens[-1].kind in (*JOINTS, "from", "by"):
        return None
    if any(token.kind == "or" for token in joint):
        # "not above 1.05 or below 0.95": the negation reaches across "or".
        if not (last and last.statement.rules and last.clause.has("not")) or clause.has("not"):
            return None
        if clause.has("amount") and not last.clause.has("amount"):
            return None  # in "never charges or discharges above 200 kW", the number limits both
        clause = replace(clause, tokens=(replace(last.clause.of("not")[0], value=""), *clause.tokens))
    days = clause.values("days")
    clause = replace(clause, tokens=tuple(token for token in clause.tokens if token.kind != "days"))
    if len(days) > 1 or not clause.tokens:
        return None
    statement = (
        objective(clause)
        or plan(clause)
        or outage(clause)
        or scaling(clause)
        or control(clause)
        or limit(clause, last.statement if last else None)
    )
    if statement and days:
        statement = _on_days(statement, clause, days[0])
    if statement is None or (last and not _may_follow(last, clause, statement, joint)):
        return None
    return Parsed(clause, statement, joint)


def _on_days(statement: Statement, clause: Clause, days: tuple[int, int]) -> Statement:
    if statement.rules:
        return replace(statement, rules=tuple(r.model_copy(update={"days": days}) for r in statement.rules))
    if statement.objective or (
        clause.has("plan", "run", "aim") and statement == Statement(plan=statement.plan)
    ):
        return replace(statement, days=days)
    raise UnclearError("only a plan or a limit can name days", "dg1 is out from 00:00 to 24:00 on day 2")


def _may_follow(last: Parsed, clause: Clause, statement: Statement, joint: Tokens) -> bool:
    """Two statements need a joint between them, except next to the objective."""
    if any(token.value == "while" for token in joint):  # between two limits, it sets a time or a condition
        is_timed_outage = bool(statement.rules and not statement.subject)
        return bool(
            statement.objective or clause.holds("^must") or (last.statement.objective and not is_timed_outage)
        )
    if any(token.kind != "colon" for token in joint):
        return True
    follows_heading = bool(last.statement.objective) or last.clause.has("plan")
    if joint:
        return follows_heading or last.statement == Statement()
    if statement.objective:  # "keep import under 2 MW at least cost"
        return not follows_heading and clause.holds("^(goal|minimise|at|link|to)")
    opening = clause.tokens[0]  # "keeping …", "without …", "assuming …"
    return follows_heading and (
        opening.kind == "must" or opening.value == "no" or (opening.kind == "is" and bool(statement.scale))
    )


def _strain(parse: list[Parsed]) -> int:
    """Reading across a comma, or cutting where nothing marks it, makes a parse less likely."""
    return sum(2 * len(part.clause.of("comma")) for part in parse) + sum(not part.joint for part in parse[1:])


def _meaning(parse: list[Parsed]) -> frozenset[object]:
    statements = (part.statement for part in parse)
    return frozenset(
        fact
        for s in statements
        for fact in (s.objective, s.plan, s.days, *s.unavailable, *s.scale, *s.rules, *s.max_operations)
        if fact
    )


def _failure(tokens: Tokens, understood: int, doubts: list[UnclearError]) -> UnclearError:
    start = min(_next_clause(tokens, understood), len(tokens) - 1)
    for doubt in doubts:
        if doubt.tokens[-1].end >= tokens[start].end:
            return doubt
    while start and tokens[start - 1].kind not in ("and", "comma"):
        start -= 1
    return UnclearError("these words do not form a requirement that a spec can hold").about(tokens[start:])
