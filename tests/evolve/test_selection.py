from collections import Counter
from dataclasses import replace

import pytest

from tercet_evolve import SearchConfig
from tercet_evolve.designer.brief import Candidate, Draft
from tercet_evolve.evidence import compare, over_searches
from tercet_evolve.schedule import Schedule, seeds_of
from tercet_evolve.search.selection import archive, briefs, promoted, ranked, survivors
from tercet_evolve.standings import verdict
from tercet_evolve.trial.records import Score


def scores(*values):
    return tuple(Score(status="timeout") if value is None else Score(returns=[value]) for value in values)


def candidate(number, *rungs):
    status = "timeout" if any(None in rung for rung in rungs) else "ok"
    drafts = (Draft(f"x = {number}", ""),)
    return Candidate(
        number, 0, "initialise", (), drafts, status, rungs=tuple(scores(*rung) for rung in rungs)
    )


def numbers(candidates):
    return [candidate.number for candidate in candidates]


def test_one_lucky_seed_does_not_outrank_a_candidate_that_held_up():
    lucky, steady, untested = (
        candidate(0, [1812], [900, 1000]),
        candidate(1, [1200], [1100, 1300]),
        candidate(2, [1500]),
    )
    assert numbers(ranked([lucky, steady, untested])) == [1, 0, 2]


def test_a_failure_on_any_seed_never_outranks_the_worst_finisher():
    failed = candidate(0, [9000], [9000, None])
    assert failed.fitness is None
    assert numbers(ranked([failed, candidate(1, [-1e9]), candidate(2, [None])])) == [1]


def test_a_quarter_go_up_counting_those_already_there():
    field = [candidate(0, [9], [9, 9]), *(candidate(n, [n]) for n in range(1, 11)), candidate(11, [None])]
    assert numbers(promoted(field, 1)) == [10, 9]
    assert numbers(promoted(field[:4], 1)) == []
    assert numbers(promoted(field[:4], 1, at_least=2)) == [3]


def test_the_elite_always_breeds_and_so_do_others_but_never_the_failed_or_the_culled():
    history = [candidate(0, [None]), candidate(1, [5], [6, 6]), *(candidate(n, [n]) for n in range(2, 8))]
    asked = briefs(range(8, 48), history, survivors(history, 4), seed=0)
    assert numbers(asked[0].parents) == [1]
    children = Counter(parent.number for brief in asked for parent in brief.parents)
    assert set(children) == {1, 7, 6, 5}
    assert max(children.values()) < children.total() / 2
    crossovers = [brief.parents for brief in asked if brief.operator == "crossover"]
    assert crossovers
    assert all(first is not second for first, second in crossovers)


def test_one_family_does_not_crowd_the_others_out_of_the_archive():
    children = [replace(candidate(n, [10 + n]), parents=(f"c00{n - 1}",)) for n in range(2, 7)]
    history = [candidate(0, [1]), candidate(1, [10]), *children]
    assert numbers(survivors(history, 3)) == [6, 5, 4]
    assert numbers(archive(history, 3)) == [6, 5, 0]


def test_methods_are_compared_search_by_search():
    gain = over_searches([110, 220, 440], [100, 200, 400])
    assert (gain["ratio"].low, gain["ratio"].high) == pytest.approx((1.1, 1.1))
    assert gain["difference"].high == pytest.approx(70 / 3 + 4.303 * 15.275 / 3**0.5, rel=1e-3)
    assert over_searches([1, 2], [-1, 2])["ratio"] is None


def test_with_no_survivor_the_designer_starts_afresh():
    assert [brief.operator for brief in briefs([1, 2], [candidate(0, [None])], [], 0)] == ["initialise"] * 2


def test_no_seed_is_used_twice_within_or_between_searches():
    largest = [SearchConfig(env="x", seed=seed, rungs=10, fresh_seeds=400) for seed in (0, 1)]
    seeds = [seed for config in largest for seed in seeds_of(config, config.seed)]
    schedule = Schedule(largest[0], 10, "")
    assert seeds[:455] == [
        *(s for rung in range(1, 11) for s in schedule.rung_seeds(rung)),
        *schedule.fresh_seeds,
    ]
    assert len(set(seeds)) == len(seeds) == 2 * (55 + 400)


def weigh(winner, manual):
    return compare(manual, winner)[1]


def test_evidence_matches_arithmetic_by_hand():
    evidence = weigh(scores(20, 21, 22, 23, 99), scores(1, 10, 11, 12, 13))
    assert (evidence.iqm.value, evidence.difference.value, evidence.ratio.value) == (22, 11, 2)
    assert evidence.probability_of_improvement.value == 1
    assert evidence.verdict == "better"
    assert weigh(scores(1, 3, 5, 7, 9), scores(2, 4, 5, 6, 8)).verdict == "no clear difference"
    assert weigh(scores(20, 21, 22), scores(1, 2, 3)).verdict == "too few seeds to say"


def test_a_failed_fresh_seed_counts_as_the_lowest_return():
    evidence = weigh(scores(30, None), scores(10, 20))
    assert evidence.returns == [30, None]
    assert evidence.iqm.value == 20


@pytest.mark.parametrize("baseline", [(-200, -100), (-1, 5)])
def test_there_is_no_ratio_to_a_baseline_that_is_not_positive(baseline):
    evidence = weigh(scores(10, 20), scores(*baseline))
    assert evidence.ratio is None
    assert evidence.difference.low > 0


def test_every_row_fills_a_failed_seed_with_the_same_return():
    manual, winner = compare(scores(200, 210, 220, None, None), scores(10, 90, 95, 100, 105))
    assert (manual.iqm.value, winner.iqm.value) == (140, 95)  # (10 + 200 + 210) / 3
    assert winner.difference.value == -45


@pytest.mark.parametrize(
    ("mutate", "tuned", "words"),
    [
        (70, 50, "no method clearly beats the baseline"),
        (
            200,
            200,
            "No LLM (mutator); Tuned by Optuna beat the baseline, and none clearly beats Optuna's tuning",
        ),
        (200, 50, "No LLM (mutator) beats the baseline, and No LLM (mutator) beats Optuna's tuning"),
    ],
)
def test_a_studys_verdict_takes_the_baseline_first(mutate, tuned, words):
    levels = {"manual": 100, "mutate": mutate, "tuned": tuned}
    assert verdict([{name: scores(*range(level, level + 5)) for name, level in levels.items()}]) == words
