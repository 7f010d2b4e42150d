"""The shipped adapter, on its real base model."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from reader_accuracy import OFFLINE, timed_outcomes

from tercet_core import InputError
from tercet_dispatch.case import load_case
from tercet_dispatch.request import RefusalError, offline, read_offline
from tercet_dispatch.request.tuned import is_installed, read_by_tuned
from tercet_dispatch.request.tuned.card import read_card
from tercet_dispatch.request.tuned.reader import ADAPTER

needs_extra = pytest.mark.skipif(not is_installed(), reason="needs the extra 'local'")
CHATTY = "The neighbours complained, so both gensets have to stay off. Spend as little as you can."


def in_own_process(request, **environment):
    script = (
        "import sys; from tercet_core.cli import main; "
        f"status = main(['dispatch', 'read', {request!r}, '--case', 'valley']); "
        "print(status, 'torch' in sys.modules)"
    )
    return subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


@needs_extra
def test_what_the_rules_refuse_goes_to_the_tuned_reader_and_the_output_says_so(tercet):
    status, out, err = tercet("dispatch", "read", CHATTY, "--case", "valley")
    assert (status, json.loads(out)) == (0, {"objective": "cost", "unavailable": ["dg"]})
    assert "Understood by the offline tuned reader" in err
    assert "neighbours complained" in err
    assert tercet("dispatch", "read", CHATTY, "--case", "valley", "--reader", "rules")[0] == 2
    _, _, err = tercet(
        "dispatch", "read", "Minimise cost", "--case", "valley", "--reader", "tuned", "--model", "x/y"
    )
    assert "Understood by the offline tuned reader" in err


@needs_extra
def test_a_refusal_gives_both_readers_reasons(valley):
    with pytest.raises(
        RefusalError, match=r"(?s)by the offline rule-based reader:.*and by the offline tuned reader:"
    ):
        read_offline("Minimise cost. Go easy on the diesels.", valley)


@needs_extra
def test_it_reads_most_requests_that_it_was_not_trained_on_and_misreads_none(datasets):
    counts = Counter(
        outcome for _, outcome, _ in timed_outcomes(datasets / "requests/dev-held.jsonl", OFFLINE["tuned"], 9)
    )
    assert counts["misread"] == 0
    assert counts["read right"] > 3 * counts["refused though answerable"]


def test_a_request_that_the_rules_read_never_loads_torch():
    assert in_own_process("Minimise cost").stdout.endswith("0 False\n")


@needs_extra
def test_a_missing_base_model_is_reported_at_once(tmp_path):
    done = in_own_process(CHATTY, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert done.stdout == "2 False\n"
    assert "The tuned reader could not be asked" in done.stderr
    assert "Run once with the network on, or pass --reader rules" in done.stderr


def test_without_the_extra_a_refusal_says_how_to_get_it(valley, monkeypatch):
    monkeypatch.setattr(offline, "is_installed", lambda: False)
    with pytest.raises(RefusalError, match=r'pip install "\./packages/dispatch\[local\]"'):
        read_offline(CHATTY, valley)


def test_the_shipped_card_suits_this_release_and_must_name_its_format(tmp_path):
    (tmp_path / "card.json").write_text(read_card(ADAPTER).model_dump_json(exclude={"format"}))
    with pytest.raises(InputError, match="names no format"):
        read_card(tmp_path)


@needs_extra
def test_an_adapter_for_other_base_weights_is_refused(valley, tmp_path):
    adapter = shutil.copytree(ADAPTER, tmp_path / "adapter")
    card = json.loads((adapter / "card.json").read_text())
    (adapter / "card.json").write_text(json.dumps(card | {"base_sha256": "0" * 64}))
    with pytest.raises(InputError, match="trained on other weights"):
        read_by_tuned(CHATTY, valley, adapter)


@needs_extra
@pytest.mark.parametrize("shape", [(3, 8, 40), (3, 40, 8)])
def test_muon_evens_out_a_steps_singular_values_and_keeps_its_directions(shape):
    import torch

    from tercet_dispatch.request.tuned.training.muon import orthogonal

    matrices = 100 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonal(matrices) - left @ right, ord=2).max() < 0.35


@needs_extra
def test_the_rebuild_gives_an_adapter_that_loads_and_is_unsure_after_so_little_training(
    datasets, valley, tmp_path
):
    from tercet_dispatch.request.tuned.training.generator import Bank
    from tercet_dispatch.request.tuned.training.loop import train

    bank = Bank(datasets / "reader/phrases")
    card = train(bank, load_case(datasets / "reader/feeder"), tmp_path, requests=20, seed=0)
    assert card.phrases_sha256 == json.loads((ADAPTER / "card.json").read_text())["phrases_sha256"]
    with pytest.raises(RefusalError):
        read_by_tuned(CHATTY, valley, tmp_path)
