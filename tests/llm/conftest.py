import json

import pytest

from tercet_llm import Client, ModelOptions
from tercet_llm.client import faults


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls.jsonl"


@pytest.fixture
def logged(log):
    return lambda: [json.loads(line) for line in log.read_bytes().splitlines()]


@pytest.fixture
def connect(endpoint, log):
    """Makes clients of the scripted endpoint, which share one log."""

    def client(**options):
        return Client(ModelOptions(**{"model": "openai/scripted", "api_base": endpoint.url} | options), log)

    return client


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between retries, noted instead of slept."""
    noted = []
    monkeypatch.setattr(faults, "sleep", noted.append)
    return noted
