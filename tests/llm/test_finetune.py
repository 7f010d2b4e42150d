import json
import shutil

import pytest

from tercet_core import InputError, RunFolder, TercetError
from tercet_core.cli import main
from tercet_llm import Client, ModelOptions
from tercet_llm.client.adapter import PromptSplit
from tercet_llm.finetune import Example, FinetuneConfig, TuningOptions, finetune, read_examples, train_adapter
from tercet_llm.finetune.examples import as_lines

torch = pytest.importorskip("torch")
peft = pytest.importorskip("peft")

SYSTEM = {"role": "system", "content": "You answer with the code word."}


def example(question, reply, **more):
    return Example.of([SYSTEM, {"role": "user", "content": question}], reply, **more)


EXAMPLES = [example(f"Word {n}{'?' * n}", "zq" * (1 + n % 2), weight=1 + n % 3) for n in range(10)]
QUICK = TuningOptions(epochs=2, batch_size=4, learning_rate=0.01, held_out=0.2)


@pytest.fixture
def data(tmp_path):
    (path := tmp_path / "examples.jsonl").write_text(as_lines(EXAMPLES))
    return path


def weights(adapter):
    from safetensors.torch import load_file

    return load_file(adapter / "adapter_model.safetensors")


def test_a_real_adapter_lowers_the_loss_and_answers_the_same_once_reloaded(tmp_path, monkeypatch):
    from tercet_llm.finetune import training

    def save_and_keep(network, *rest):
        trained.append(network)
        save(network, *rest)

    trained, save = [], training.save_adapter
    monkeypatch.setattr(training, "save_adapter", save_and_keep)
    (tmp_path / "datasets").mkdir()  # which transformers can take for the library of that name
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    base, asked = "HuggingFaceTB/SmolLM2-135M-Instruct", [SYSTEM, {"role": "user", "content": "Word 9?"}]
    examples = [example(f"Word {n}?", "Tercet") for n in range(5)]
    options = TuningOptions(epochs=4, batch_size=2, learning_rate=3e-3, layers=4)
    card = train_adapter(f"local/{base}", examples, tmp_path / "adapter", options)
    assert (card.base_model, card.trained_on, card.held_out) == (base, 4, 1)
    assert card.after.loss < card.before.loss / 4

    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    inputs = tokenizer.apply_chat_template(asked, add_generation_prompt=True, return_tensors="pt")
    written = trained[0].generate(**inputs, max_new_tokens=5, do_sample=False)[
        0, inputs["input_ids"].shape[1] :
    ]
    reloaded = Client(ModelOptions(model="local/adapter", max_tokens=5)).text(asked)
    assert reloaded == tokenizer.decode(written, skip_special_tokens=True) == "Tercet"


@pytest.mark.parametrize("batch_tokens", [1, 90, 5000])
def test_the_gradient_is_that_of_the_weighted_loss_on_replies_however_a_step_is_split(
    tiny_model, batch_tokens
):
    from tercet_llm.client.loading import load_model
    from tercet_llm.finetune.encoding import encode
    from tercet_llm.finetune.training import step

    loaded = load_model(tiny_model)
    network, batch = loaded.network, [encode(each, loaded.tokenizer) for each in EXAMPLES]
    for each, source in zip(batch, EXAMPLES, strict=True):
        reply = len(source.messages[-1]["content"]) + 1  # a token a character, and the end of the turn
        tokens = torch.tensor([each.tokens])
        labels = tokens.masked_fill(torch.arange(tokens.shape[1]) < tokens.shape[1] - reply, -100)
        (source.weight * reply * network(tokens, labels=labels).loss / 1e4).backward()
    expected = [weight.detach() - 100 * weight.grad for weight in network.parameters()]
    network.zero_grad()
    step(network, torch.optim.SGD(network.parameters(), lr=100), batch, 1e4, batch_tokens)
    for weight, wanted in zip(network.parameters(), expected, strict=True):
        torch.testing.assert_close(weight, wanted, atol=1e-4, rtol=1e-3)


def test_the_command_reports_and_an_interrupted_run_resumes_to_the_same_adapter(
    tiny_model, data, tmp_path, monkeypatch, capsys
):
    from tercet_llm.finetune import training

    def command(out):
        return main(
            [
                "llm",
                "finetune",
                str(data),
                "--model",
                tiny_model,
                "--batch-size",
                "3",
                "--out",
                str(tmp_path / out),
            ]
        )

    def failing_step(*arguments):
        if len(steps) == 4:
            raise OSError("the power went")
        steps.append(step(*arguments))
        return steps[-1]

    assert command("whole") == 0
    assert f"--model local/{tmp_path}/whole/adapter" in capsys.readouterr().out
    result = json.loads((tmp_path / "whole/result.json").read_text())
    assert result["after"]["loss"] < result["before"]["loss"]
    assert "Before and after" in (tmp_path / "whole/report.html").read_text()

    steps, step = [], training.step
    with monkeypatch.context() as patch:
        patch.setattr(training, "SAVE_EVERY_S", 0)
        patch.setattr(training, "step", failing_step)
        assert command("broken") == 1
    data.unlink()
    assert main(["resume", str(tmp_path / "broken")]) == 0
    assert "Resuming after step 4" in capsys.readouterr().err
    torch.testing.assert_close(
        weights(tmp_path / "broken/adapter"), weights(tmp_path / "whole/adapter"), atol=0, rtol=0
    )
    assert not list((tmp_path / "broken").glob("*.pt"))


def test_an_adapter_is_trained_further_and_leaves_the_callers_seed_alone(tiny_model, tmp_path):
    state = torch.get_rng_state()
    first = train_adapter(tiny_model, EXAMPLES, tmp_path / "first", QUICK.model_copy(update={"layers": 1}))
    second = train_adapter(f"local/{tmp_path / 'first'}", EXAMPLES, tmp_path / "second", QUICK)
    assert second.before.loss == pytest.approx(first.after.loss, rel=1e-4)
    assert second.base_model == first.base_model
    assert all(".layers.1." in name for name in weights(tmp_path / "second"))
    assert torch.equal(state, torch.get_rng_state())


def test_an_adapter_that_is_trained_further_keeps_its_shape_and_says_so(tiny_model, tmp_path, caplog):
    train_adapter(tiny_model, EXAMPLES, tmp_path / "first", TuningOptions(epochs=1, rank=2, layers=1))
    options = TuningOptions(epochs=1, rank=16)
    card = train_adapter(f"local/{tmp_path / 'first'}", EXAMPLES, tmp_path / "second", options)
    assert (card.options["rank"], card.options["layers"]) == (2, 1)
    assert "--rank is not used" in caplog.text
    assert "--layers" not in caplog.text


def test_a_checkpoint_that_began_from_another_adapter_is_refused(tiny_model, tmp_path, monkeypatch):
    from tercet_llm.finetune import training

    for seed in (1, 2):
        train_adapter(tiny_model, EXAMPLES, tmp_path / f"start-{seed}", TuningOptions(epochs=1, seed=seed))
    monkeypatch.setattr(training, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(training, "save_adapter", lambda *_: None)  # as if killed just before
    train_adapter(f"local/{tmp_path}/start-1", EXAMPLES, tmp_path / "next", TuningOptions(epochs=1))
    with pytest.raises(InputError, match="is of another model"):
        train_adapter(f"local/{tmp_path}/start-2", EXAMPLES, tmp_path / "next", TuningOptions(epochs=1))


def test_a_checkpoint_that_names_no_format_is_refused(tiny_model, tmp_path, monkeypatch):
    from tercet_llm.finetune import training

    monkeypatch.setattr(training, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(training, "save_adapter", lambda *_: None)
    train_adapter(tiny_model, EXAMPLES, tmp_path / "next", TuningOptions(epochs=1))
    stored = torch.load(path := tmp_path / "next.checkpoint.pt")
    del stored["format"]
    torch.save(stored, path)
    with pytest.raises(InputError, match=r"names no format. Delete it"):
        train_adapter(tiny_model, EXAMPLES, tmp_path / "next", TuningOptions(epochs=1))


@pytest.mark.parametrize("has_finished", [True, False])
def test_a_damaged_adapter_is_named_and_is_trained_again_on_all_the_examples(
    tiny_model, data, tmp_path, has_finished
):
    config = FinetuneConfig(data=data, model=tiny_model, epochs=1, out=(out := tmp_path / "run"))
    record = finetune(config).record
    if not has_finished:
        (out / "run.json").write_text(record.model_dump_json(exclude={"files"}))
    whole = (path := out / "adapter/adapter_model.safetensors").read_bytes()
    path.write_bytes(whole[:-8] + bytes(8 * has_finished))
    with pytest.raises(InputError, match=f"{path}: is damaged.* Delete {out}/adapter"):
        finetune(config, folder=RunFolder(out))
    shutil.rmtree(out / "adapter")
    (out / "examples.jsonl").write_text(as_lines(EXAMPLES[:5]))
    finetune(config, folder=RunFolder(out))
    assert path.read_bytes() == whole


def test_an_adapter_that_is_trained_further_is_never_scored_on_what_it_has_learnt(
    tiny_model, tmp_path, monkeypatch
):
    from tercet_llm.finetune import training

    def split(*arguments):
        splits.append(real_split(*arguments))
        return splits[-1]

    splits, real_split, model = [], training.split, tiny_model
    monkeypatch.setattr(training, "split", split)
    for seed in range(3):
        grown = EXAMPLES[: 6 + 2 * seed]
        train_adapter(model, grown, tmp_path / str(seed), TuningOptions(epochs=1, held_out=0.4, seed=seed))
        model = f"local/{tmp_path / str(seed)}"
    learnt = [example for own in splits for example in own.training]
    assert [example in learnt for example in splits[-1].held_out] == [False] * 4


def test_a_gradient_that_is_not_finite_leaves_no_adapter(tiny_model, tmp_path, monkeypatch):
    from tercet_llm.finetune import training

    def overflowing(network, part):
        losses, hits = predict(network, part)
        losses[0].register_hook(lambda gradient: gradient * torch.inf)
        return losses, hits

    predict = training.predict
    monkeypatch.setattr(training, "predict", overflowing)
    with pytest.raises(TercetError, match="no longer finite"):
        train_adapter(tiny_model, EXAMPLES[:1], tmp_path / "adapter", TuningOptions(epochs=1, held_out=0))
    assert not (tmp_path / "adapter").exists()


def test_every_batch_is_divided_by_the_same_number(tiny_model, tmp_path, monkeypatch):
    from tercet_llm.finetune import training

    scales = []
    monkeypatch.setattr(training, "step", lambda *arguments: scales.append(arguments[3]) or 1.0)
    examples = [example("a", "x", weight=4), example("b", "xyz"), example("c", "xy", weight=2)]
    train_adapter(tiny_model, examples, tmp_path / "out", TuningOptions(epochs=1, batch_size=2, held_out=0))
    assert scales == [2 * (4 * 2 + 1 * 4 + 2 * 3) / 3] * 2  # each reply has one more token, to end the turn


LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        ("mistral", {"sliding_window": 8}),
        ("rwkv", {"attention_hidden_size": 32}),
        ("falcon_mamba", {}),
        ("phi3", {"original_max_position_embeddings": 32, "rope_parameters": LONG_ROPE}),
    ],
)
def test_other_architectures_get_an_adapter_and_the_loss_of_a_plain_pass(kind, own):
    import transformers

    from tercet_llm.finetune.encoding import Encoded
    from tercet_llm.finetune.lora import with_new_adapter
    from tercet_llm.finetune.passes import predict

    shape = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3}
    shape |= {"num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": 60, "pad_token_id": 0}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **shape, **own, eos_token_id=1)
    network = transformers.AutoModelForCausalLM.from_config(config)
    for weight in network.parameters():  # some of these start at 0, and then no token depends on another
        torch.nn.init.normal_(weight, std=0.3)
    network = with_new_adapter(network, TuningOptions()).eval()
    part = [Encoded([*range(1, 26), *range(first, first + 12)], 28, 1) for first in (30, 40)]
    for each, losses in zip(part, predict(network, part)[0], strict=True):
        tokens = torch.tensor(each.tokens)
        logits = network(input_ids=tokens[None], use_cache=False).logits[0, 27:-1]
        expected = torch.nn.functional.cross_entropy(logits, tokens[28:], reduction="none")
        torch.testing.assert_close(losses, expected, atol=1e-4, rtol=0)


def test_no_held_out_prompt_is_trained_on(tiny_model):
    from tercet_llm.client.loading import load_model
    from tercet_llm.finetune.encoding import split

    twins = [example(f"Word {n}", reply) for n in range(10) for reply in ("a", "b", "c")]
    data = split(twins, load_model(tiny_model).tokenizer, None, TuningOptions(held_out=0.4), PromptSplit())
    trained, held = (
        {tuple(e.tokens[: e.reply_start]) for e in side} for side in (data.training, data.held_out)
    )
    assert (len(trained), len(held), trained & held) == (6, 4, set())


def test_examples_beyond_the_context_are_counted_and_never_cut(make_tiny_model, tmp_path, caplog):
    model = f"local/{make_tiny_model(max_position_embeddings=100)}"
    long = example("x" * 100, "y")
    assert train_adapter(model, [*EXAMPLES, long], tmp_path / "some", QUICK).too_long == 1
    assert "1 of 11 examples are longer than 100 tokens (example 11 has" in caplog.text
    with pytest.raises(InputError, match="1 of 1 examples are longer"):
        train_adapter(model, [long], tmp_path / "none", QUICK)


@pytest.fixture
def adapter(tiny_model, tmp_path):
    train_adapter(tiny_model, EXAMPLES[:2], tmp_path / "adapter", TuningOptions(epochs=1))
    return tmp_path / "adapter"


def set_base(adapter, base, encoding="utf-8"):
    config = json.loads((adapter / "adapter_config.json").read_text())
    (adapter / "adapter_config.json").write_text(
        json.dumps(config | {"base_model_name_or_path": str(base)}), encoding=encoding
    )


def ask(adapter):
    return Client(ModelOptions(model=f"local/{adapter}")).choose("Hello", ["a", "b"])


@pytest.mark.parametrize(
    ("other", "has_card"),
    [({"seed": 1}, True), ({"hidden_size": 16}, False), ({"num_hidden_layers": 1}, False)],
)
def test_an_adapter_for_another_base_model_is_refused(adapter, make_tiny_model, other, has_card):
    set_base(adapter, make_tiny_model(**other))
    if not has_card:
        (adapter / "card.json").unlink()
    with pytest.raises(InputError, match="this adapter was trained for"):
        ask(adapter)


def test_a_card_that_names_no_format_is_refused(adapter):
    card = json.loads((adapter / "card.json").read_text())
    del card["format"]
    (adapter / "card.json").write_text(json.dumps(card))
    with pytest.raises(InputError, match="names no format"):
        ask(adapter)


def test_an_adapter_follows_its_base_model_to_another_folder(adapter, tiny_model, tmp_path):
    set_base(adapter, moved := tmp_path / "moved")
    with pytest.raises(InputError, match=r"its base model \S+moved cannot be loaded"):
        ask(adapter)
    shutil.copytree(tiny_model.removeprefix("local/"), moved)
    set_base(adapter, moved, encoding="utf-8-sig")  # as Notepad may save it
    assert sum(ask(adapter)) == pytest.approx(1)


def test_a_model_too_large_for_memory_is_refused_with_its_size_before_loading(tiny_model, tmp_path):
    config = json.loads(
        shutil.copy(f"{tiny_model.removeprefix('local/')}/config.json", tmp_path / "config.json").read_text()
    )
    (tmp_path / "config.json").write_text(json.dumps(config | {"intermediate_size": 5 * 10**10}))
    # Two layers of three matrices, each 32 by 5e10.
    with pytest.raises(InputError, match=r"has 9,600\.0 billion parameters and needs about [\d,.]+ GB"):
        train_adapter(f"local/{tmp_path}", EXAMPLES, tmp_path / "adapter", QUICK)


GOOD = EXAMPLES[0].model_dump()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [', "not valid JSON"),
        ("[1]", "an example is a JSON object"),
        ('{"prompt": "a"}', "messages: is missing"),
        (json.dumps({"messages": GOOD["messages"][:2]}), "must end with"),
        (
            json.dumps({"messages": [*GOOD["messages"][:2], {"role": "assistant", "content": " "}]}),
            "reply is empty",
        ),
        (json.dumps(GOOD | {"weight": -1}), "weight"),
        (json.dumps(GOOD | {"format": 2}), "format"),
        (json.dumps(GOOD).replace("zq", r"\ud83d"), "half of a character"),
        (json.dumps(GOOD).replace('"zq"', '"zq", "weight": 0'), r"messages\[2\].weight: unknown key"),
    ],
)
def test_a_malformed_example_names_its_line(data, line, cause):
    data.write_text(f"{json.dumps(GOOD)}\n\n{line}\n")
    with pytest.raises(InputError, match=f"examples.jsonl, line 3.*{cause}"):
        read_examples(data)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("\n", [], "holds no examples"),
        (json.dumps([GOOD], indent=2), [], "one example a line"),
        (json.dumps(GOOD), ["--model", "openai/gpt-4o"], "local/"),
        (json.dumps(GOOD), ["--model", "local//no/such/folder"], "cannot be loaded"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(data, tmp_path, capsys, content, flags, cause):
    data.write_text(content)
    assert main(["llm", "finetune", str(data), "--out", str(tmp_path / "run"), *flags]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_config_file_without_data_asks_for_the_file_of_examples(tmp_path, capsys):
    (tmp_path / "tuning.toml").write_text("epochs = 1")
    assert main(["llm", "finetune", "--config", str(tmp_path / "tuning.toml")]) == 2
    assert "DATA: is missing" in capsys.readouterr().err
