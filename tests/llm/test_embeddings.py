import os
import subprocess
import sys

import numpy as np
import pytest

from tercet_core import InputError, TercetError
from tercet_llm import DEFAULT_EMBEDDER, Client, ModelOptions, embed
from tercet_llm.client import embeddings


def run(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_similarities_match_those_that_sentence_transformers_publishes():
    rows = embed(["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."])
    published = [[1, 0.6660, 0.1046], [0.6660, 1, 0.1411], [0.1046, 0.1411, 1]]
    np.testing.assert_allclose(rows @ rows.T, published, atol=1e-3)


def test_a_row_does_not_depend_on_its_neighbours():
    alone = embed(["Cut losses"])[0]
    embeddings._vector.cache_clear()
    assert np.array_equal(alone, Client(ModelOptions()).embed(["", "Cut losses", "a " * 99])[1])


def test_the_end_of_a_long_text_counts():
    start, ending = "The cat sleeps on the sofa. " * 80, "Keep the feeder's voltage within limits. " * 80
    whole, only_start, query = embed([start + ending, start, "voltage limits"])
    assert whole @ query > only_start @ query + 0.2


def test_no_texts_give_no_rows():
    assert embed([]).shape == (0, 384)


def test_once_cached_it_needs_neither_network_nor_torch():
    embed(["Hello"])
    program = "import sys, tercet_llm; print(tercet_llm.embed(['Hello']).shape, 'torch' in sys.modules)"
    assert run(program, HF_HUB_OFFLINE="1").stdout == "(1, 384) False\n"


def test_offline_and_not_cached_says_what_to_do(tmp_path):
    done = run("import tercet_llm; tercet_llm.embed(['a'])", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert f"InputError: {DEFAULT_EMBEDDER}" in done.stderr
    assert "Run once with the network on" in done.stderr


def test_a_folder_serves_as_the_model(tmp_path):
    from huggingface_hub import try_to_load_from_cache

    expected = embed(["Hello"])
    with pytest.raises(InputError, match=r"must hold tokenizer\.json"):
        embed(["Hello"], f"local/{tmp_path}")
    for file in ("onnx/model.onnx", "tokenizer.json"):
        cached = try_to_load_from_cache(DEFAULT_EMBEDDER.removeprefix("local/"), file)
        (tmp_path / file.removeprefix("onnx/")).symlink_to(cached)
    assert np.array_equal(embed(["Hello"], f"local/{tmp_path}"), expected)


def vectors(*rows):
    data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
    return {
        "object": "list",
        "model": "m",
        "data": data[::-1],
        "usage": {"prompt_tokens": 2, "total_tokens": 2},
    }


def test_other_names_go_to_the_provider_and_come_back_in_order_at_unit_length(endpoint):
    endpoint.fail(503, "overloaded")
    endpoint.send(200, vectors([3.0, 4.0], [0.0, 2.0]))
    np.testing.assert_allclose(embed(["a", "b"], "openai/m", endpoint.url), [[0.6, 0.8], [0, 1]])
    assert [request["input"] for request in endpoint.requests] == [["a", "b"]] * 2


def test_a_zero_vector_is_an_error_rather_than_nan(endpoint):
    endpoint.send(200, vectors([0.0, 0.0]))
    with pytest.raises(TercetError, match="zero or not finite"):
        embed(["a"], "openai/m", endpoint.url)
