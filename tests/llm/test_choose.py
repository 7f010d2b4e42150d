from importlib.util import find_spec

import pytest

from tercet_core import InputError, TercetError
from tercet_llm import Client, ModelOptions
from tercet_llm.client import local

SMALL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
needs_extra = pytest.mark.skipif(not all(map(find_spec, local.EXTRA)), reason="needs the extra 'local'")


@needs_extra
def test_a_local_model_scores_choices_and_a_replay_gives_the_same(log, logged):
    client = Client(ModelOptions(model=SMALL), log)
    question, cities = "What is the capital of France? Answer in one word.", ["Oslo", "Paris", "Lima"]
    scores = client.choose(question, cities)
    assert sum(scores) == pytest.approx(1)
    assert scores[1] > 0.9
    assert logged()[0]["reply"] == "Paris"

    replay = Client(ModelOptions(model=f"replay/{log}"))
    assert replay.can_choose
    assert replay.choose(question, cities) == scores
    with pytest.raises(TercetError, match="no recorded reply"):
        replay.choose(question, cities[::-1])


@needs_extra
def test_scores_equal_a_plain_pass_while_the_shared_prefix_is_read_once():
    import torch
    import transformers

    from tercet_llm.client.memory import Memory
    from tercet_llm.client.scoring import probabilities

    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    network = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=50, initializer_range=0.3, **shape)
    )

    def plainly(prompt, replies):
        def score(reply):
            steps = network(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 :].log_softmax(-1)
            return sum(steps[i, token] for i, token in enumerate(reply))

        return torch.stack([score(reply) for reply in replies]).softmax(0).tolist()

    memory, prefix = Memory(network), list(range(1, 31))
    many = [[first, second] for first in range(20) for second in (3, 4)]
    for ending, replies in [
        ([7, 8], [[1], [2]]),
        ([7, 9, 9], [[1, 2, 3], [4], [1, 5]]),
        ([], many),
        ([], [[5, 1], [5, 2]]),
    ]:
        expected = plainly(prefix + ending, replies)
        assert probabilities(memory, prefix + ending, replies) == pytest.approx(expected, abs=1e-5)

    read = []
    network.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].numel()))
    probabilities(memory, [*prefix, 40, 41], [[1], [2]])
    assert read == [2]


def test_a_hosted_model_says_that_it_cannot_score(connect, endpoint):
    assert not connect().can_choose
    with pytest.raises(InputError, match="cannot score choices"):
        connect().choose("Which?", ["A", "B"])
    assert not endpoint.requests


@pytest.mark.parametrize("choices", [[], ["A", "A"], ["A", ""], "AB"])
def test_choices_must_be_different_texts(choices):
    with pytest.raises(ValueError, match="different texts"):
        Client(ModelOptions(model=SMALL)).choose("Which?", choices)
