import pytest

from tercet_core import InputError
from tercet_llm import BadReplyError


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def test_samples_stay_distinct_and_come_back_free_and_uncapped(endpoint, connect, cache, logged):
    endpoint.reply("a", "b")
    first = connect(model="openai/gpt-4o-mini", cache=cache)
    assert [first.text("Hello", sample=sample) for sample in (0, 1, 0)] == ["a", "b", "a"]
    second = connect(model="openai/gpt-4o-mini", cache=cache, max_calls=0)
    assert second.text("Hello", sample=1) == "b"
    assert (second.usage.calls, second.usage.cost) == (1, 0)
    assert [call["cached"] for call in logged()] == [False, False, True, True]


@pytest.mark.parametrize("change", [{"model": "openai/other"}, {"temperature": 1}, {"max_tokens": 9}])
def test_other_settings_are_another_question(endpoint, connect, cache, change):
    endpoint.reply("a", "b")
    connect(cache=cache).text("Hello")
    assert connect(cache=cache, **change).text("Hello") == "b"


@pytest.mark.parametrize("damage", [b"", b'{"text": "a', b"[]", b"\xff\x00"])
def test_a_corrupt_entry_is_replaced(endpoint, connect, cache, damage):
    endpoint.reply("a", "b")
    client = connect(cache=cache)
    client.text("Hello")
    [entry] = cache.rglob("*.json")
    entry.write_bytes(damage)
    assert [client.text("Hello"), client.text("Hello")] == ["b", "b"]


def test_an_empty_reply_is_not_kept(endpoint, connect, cache):
    endpoint.reply("", "a")
    with pytest.raises(BadReplyError):
        connect(cache=cache).text("Hello")
    assert connect(cache=cache).text("Hello") == "a"


def test_a_cache_that_cannot_be_written_is_named_and_the_call_still_logged(endpoint, connect, cache, logged):
    cache.write_text("a file")
    endpoint.reply("a")
    with pytest.raises(InputError, match="--cache"):
        connect(cache=cache).text("Hello")
    assert logged()[0]["reply"] == "a"
