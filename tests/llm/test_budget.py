import pytest

from tercet_core import InputError, TercetError
from tercet_llm import BudgetError

PRICED = "openai/gpt-4o-mini"
CALL_COST = (10 * 0.15 + 1000 * 0.60) / 1e6  # OpenAI's list price


def answered(client, calls):
    def attempt(sample):
        try:
            return bool(client.child().text("Hello", sample=sample))
        except BudgetError:
            return False

    return sum(client.map(attempt, range(calls)))


def test_the_cap_on_calls_holds_across_threads_and_children(endpoint, connect):
    endpoint.answer = lambda messages: "ok"
    assert answered(connect(max_calls=5, concurrency=8), 20) == len(endpoint.requests) == 5


@pytest.mark.parametrize("usage", [(10, 1000), None])
def test_the_cap_on_cost_holds_across_threads_even_if_usage_goes_unreported(endpoint, connect, usage):
    endpoint.reply(*["ok"] * 20, usage=usage)
    client = connect(model=PRICED, max_tokens=1000, max_cost=3.5 * CALL_COST, concurrency=8)
    assert answered(client, 20) == len(endpoint.requests) == 3


def test_calls_that_might_not_fit_together_wait_rather_than_fail(endpoint, connect):
    endpoint.answer = lambda messages: "ok"
    assert answered(connect(model=PRICED, max_tokens=1000, max_cost=1.5 * CALL_COST), 8) == 8


@pytest.mark.parametrize("cap", [{"max_calls": 2}, {"max_cost": 2.5 * CALL_COST}])
def test_a_resumed_run_counts_its_earlier_calls(endpoint, connect, cap):
    endpoint.reply("a", "b", "c", usage=(10, 1000))
    connect(model=PRICED, max_tokens=1000, **cap).text("First")
    resumed = connect(model=PRICED, max_tokens=1000, **cap)
    resumed.text("Second")
    with pytest.raises(BudgetError, match="Raise --" + next(iter(cap)).replace("_", "-")):
        resumed.text("Third")


@pytest.mark.parametrize(
    "lost",
    [{"status": 200, "delay_s": 60}, {"status": None}, {"status": 504}],
    ids=["time-out", "hang-up", "gateway"],
)
def test_an_attempt_whose_reply_was_lost_counts_at_the_most_it_can_cost(endpoint, connect, lost):
    for _ in range(4):
        endpoint.send(body={}, **lost)
    options = {"model": PRICED, "max_tokens": 1000, "max_cost": 2.5 * CALL_COST, "timeout_s": 0.5}
    with pytest.raises(BudgetError):
        connect(**options).text("Hello")
    with pytest.raises(BudgetError):
        connect(**options).text("Resumed")
    assert len(endpoint.requests) <= 2


def test_a_lost_attempt_still_counts_once_its_retry_succeeds(endpoint, connect, logged):
    endpoint.send(None, "")
    endpoint.reply("a", "b", usage=(10, 1000))
    options = {"model": PRICED, "max_tokens": 1000, "max_cost": 2.5 * CALL_COST}
    connect(**options, max_calls=1).text("Hello")
    with pytest.raises(BudgetError):
        connect(**options).text("Resumed")
    [call] = logged()
    assert call["cost"] is None
    assert call["most_cost"] == pytest.approx(2 * CALL_COST, rel=0.01)


def test_an_attempt_that_was_turned_away_is_free(endpoint, connect):
    endpoint.fail(429, "slow down")
    endpoint.fail(503, "overloaded")
    endpoint.reply("ok")
    client = connect(model=PRICED, max_tokens=1000, max_cost=1.5 * CALL_COST, retries=1)
    with pytest.raises(TercetError, match="overloaded"):
        client.text("Hello")
    assert client.text("Hello") == "ok"


def test_a_cap_on_an_unknown_price_is_refused_unless_calls_are_capped_too(endpoint, connect):
    endpoint.answer = lambda messages: "ok"
    with pytest.raises(InputError, match=r"price of openai/scripted is unknown.*--max-calls"):
        connect(max_cost=1).text("Hello")
    assert not endpoint.requests
    assert answered(connect(max_cost=1, max_calls=3), 5) == 3
