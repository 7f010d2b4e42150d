"""The model's line in `tercet doctor`."""

import argparse
from contextlib import suppress

from tercet_core.commands.doctor import Absent
from tercet_core.errors import validated
from tercet_llm.client.client import Client
from tercet_llm.client.options import ModelOptions
from tercet_llm.errors import BadReplyError


def check_model(arguments: argparse.Namespace) -> str:
    given = {name: value for name in ("model", "api_base") if (value := getattr(arguments, name))}
    options = validated(ModelOptions, given | {"max_tokens": 16, "retries": 0, "timeout_s": 60})
    if options.model is None:
        raise Absent("None is chosen, and every system runs without one. Give --model, or set TERCET_MODEL.")
    client = Client(options)
    if options.model.startswith("replay/"):
        return f"Read {client.name}."
    with suppress(BadReplyError):  # a model that reasons may spend all 16 tokens on that
        client.text("Say OK.")
    return f"{client.name} answered one short call."
