"""A folder that is named for formats holds a run from when those were new, beside its case and its spec."""

import tarfile
from pathlib import Path

import pytest

from tercet_dispatch import compare, replan


def test_a_stored_plan_goes_on_as_it_was_planned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).parent / "case-3-spec-2/dispatch.tar.xz") as stored:
        stored.extractall(filter="data")
    planned, replanned = compare("dispatch", replan("dispatch", at="14:00")).figures["Cost (EUR)"]
    assert replanned == pytest.approx(planned, rel=2e-3)
