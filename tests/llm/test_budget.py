import pytest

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


def test_a_cap_on_an_unknown_price_is_pointed_out_once(endpoint, connect, caplog):
    endpoint.answer = lambda messages: "ok"
    assert answered(connect(max_cost=1), 3) == 3
    assert caplog.text.count("price of openai/scripted is unknown") == 1
