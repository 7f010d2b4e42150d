import argparse

import pytest

from tercet_core import InputError
from tercet_core.config import add_settings, config_from
from tercet_llm import ModelOptions


def parse(*words):
    parser = argparse.ArgumentParser()
    add_settings(parser, ModelOptions, None)
    return config_from(parser.parse_args(words), ModelOptions)


def test_the_environment_sets_the_default_model_and_blank_means_none(monkeypatch):
    monkeypatch.setenv("TERCET_MODEL", "openai/a")
    assert [parse().model, parse("--model", "openai/b").model] == ["openai/a", "openai/b"]
    monkeypatch.setenv("TERCET_MODEL", "")
    assert parse().model is None


@pytest.mark.parametrize(
    "address", ["http://me:hunter2@127.0.0.1/v1", "me:hunter2@127.0.0.1", "http://127.0.0.1/v1?key=hunter2"]
)
def test_an_address_with_credentials_is_refused_without_repeating_them(address):
    with pytest.raises(InputError, match="--api-base: must hold no password") as by_flag:
        parse("--api-base", address)
    with pytest.raises(ValueError, match="must hold no password") as in_python:
        ModelOptions(api_base=address)
    assert "hunter2" not in f"{by_flag.value}{in_python.value}"


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--api-base", "127.0.0.1:8000"), ("--concurrency", "0"), ("--max-cost", "nan"), ("--timeout-s", "0")],
)
def test_a_senseless_value_names_its_flag(flag, value):
    with pytest.raises(InputError, match=flag):
        parse(flag, value)
