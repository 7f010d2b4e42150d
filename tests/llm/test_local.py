from functools import partial
from importlib.util import find_spec
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field

from tercet_core import InputError, TercetError
from tercet_llm import Client, IncompleteReplyError, ModelOptions
from tercet_llm.client import local

SMALL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
needs_extra = pytest.mark.skipif(not all(map(find_spec, local.EXTRA)), reason="needs the extra 'local'")


def small(**options):
    return Client(ModelOptions(**{"model": SMALL, "max_tokens": 12} | options))


def test_the_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setattr(local, "find_spec", lambda package: None)
    with pytest.raises(InputError, match=r'pip install "\.\[local\]"'):
        small().text("Hello")


@needs_extra
def test_it_answers_quietly_from_a_folder_that_has_a_datasets_folder(tmp_path, monkeypatch, capfd):
    (tmp_path / "datasets").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    client = small()
    assert "Paris" in client.text("What is the capital of France?")
    assert client.usage.cost == 0
    assert 0 < client.usage.completion_tokens <= 12
    assert capfd.readouterr().out == ""


@needs_extra
def test_typed_replies_are_decoded_under_the_schema():
    class Pick(BaseModel):
        model_config = ConfigDict(extra="forbid")
        device: Literal["zq7", "xv9"]
        step: int = Field(ge=71, le=73)

    assert small(max_tokens=40).typed("Write a poem.", Pick, repairs=0, sample=1).step in (71, 72, 73)


@needs_extra
def test_a_sample_repeats_itself_differs_from_the_next_and_leaves_torchs_seed_alone():
    import torch

    def opening(sample):
        with pytest.raises(IncompleteReplyError, match="--max-tokens") as caught:
            client.text("Tell a story.", sample=sample)
        return caught.value.text

    client, state = small(temperature=1.5, max_tokens=8), torch.get_rng_state()
    first, again, second = client.map(opening, [1, 1, 2])
    assert first == again != second
    assert torch.equal(state, torch.get_rng_state())


@needs_extra
def test_a_prompt_beyond_the_context_is_refused():
    with pytest.raises(TercetError, match="context holds 8192"):
        small().text("word " * 9000)


@needs_extra
def test_the_reply_is_clipped_to_what_the_context_leaves(monkeypatch):
    from tercet_llm.client.decoding import load

    monkeypatch.setattr(load(SMALL, None)._network.config, "max_position_embeddings", 40)
    client = small(max_tokens=1000)
    with pytest.raises(IncompleteReplyError, match="context was full"):
        client.text("Tell a long story.")
    assert client.usage.prompt_tokens + client.usage.completion_tokens == 40


@needs_extra
def test_generation_stops_at_the_time_out():
    with pytest.raises(TercetError, match="--timeout-s"):
        small(timeout_s=0.001).text("Tell a long story.")


@needs_extra
@pytest.mark.parametrize("folder", [".", "gone"])
def test_a_folder_without_a_model_is_refused(tmp_path, folder):
    with pytest.raises(InputError, match="cannot be loaded"):
        small(model=f"local/{tmp_path / folder}").text("Hello")


@needs_extra
@pytest.mark.parametrize(("temperature", "penalty"), [(0, 1.0), (0.05, 1.0), (0, 1.05)])
def test_replies_equal_those_of_the_plain_loop_with_less_read(tiny_model, temperature, penalty):
    from tercet_llm.client.calls import Request
    from tercet_llm.client.decoding import ChatModel
    from tercet_llm.client.loading import load_model

    loaded, read = load_model(tiny_model), []
    loaded.network.generation_config.repetition_penalty = penalty
    loaded.network.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: read.append(ids[0].numel())
    )
    quick, plain = (ChatModel(tiny_model, loaded.tokenizer, loaded.network) for _ in range(2))
    plain._writer = None
    options = ModelOptions(max_tokens=40, temperature=temperature)
    for ending in ("a", "bc"):
        request = Request([{"role": "user", "content": f"{'Keep dg1 low. ' * 9}{ending}"}], sample=1)
        expected = plain.reply(request, options)
        read.clear()
        reply = quick.reply(request, options)
        assert (reply.text, reply.completion_tokens) == (expected.text, expected.completion_tokens)
    assert read[0] == len("bc") + 1 + len("assistant: ")


@needs_extra
def test_a_reply_that_quotes_the_prompt_is_written_in_few_passes_up_to_where_it_differs(tiny_model):
    import torch

    from tercet_llm.client.loading import load_model
    from tercet_llm.client.memory import Memory
    from tercet_llm.client.writing import write

    def steer(tokens, scores):
        """Forces the reply, and notes what the model itself expected at each place."""
        seen.append(scores[0].clone())
        return scores.index_fill(1, torch.tensor(reply[tokens.shape[1] - len(prompt)]), 1e9)

    network, seen, passes = load_model(tiny_model).network, [], []
    prompt, reply = list(range(3, 90)), [*range(10, 50), 5, *range(60, 80)]
    expected = network(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
    network.register_forward_pre_hook(lambda *_: passes.append(1))
    loop = partial(write, Memory(network))
    written = network.generate(
        torch.tensor([prompt]), custom_generate=loop, logits_processor=[steer], max_new_tokens=61
    )
    assert written[0].tolist() == prompt + reply
    torch.testing.assert_close(torch.stack(seen), expected, atol=1e-4, rtol=0)
    assert len(passes) < 61 / 2
