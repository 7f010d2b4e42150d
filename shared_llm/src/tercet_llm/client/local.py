"""The back end `local/<Hugging Face name or folder>`: a model run in this process."""

import os
import threading
import time
from importlib.util import find_spec

from tercet_core import InputError
from tercet_core.installs import how_to_install
from tercet_llm.client.cache import last_saved
from tercet_llm.client.calls import Reply, Request
from tercet_llm.client.options import ModelOptions

EXTRA = ("torch", "transformers", "llguidance", "peft")
_generating = threading.Lock()  # one reply already keeps every core busy


def require_extra(what: str) -> None:
    """Call it before importing anything that imports torch."""
    if missing := [package for package in EXTRA if find_spec(package) is None]:
        raise InputError(f"{what} needs {', '.join(missing)}. {how_to_install('.[local]')}")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


class Local:
    can_choose = True

    def __init__(self, name: str, options: ModelOptions) -> None:
        self.name = name
        self._options = options

    def worst_cost(self, request: Request) -> float:
        return 0.0

    def complete(self, request: Request) -> Reply:
        if any(message.get("images") for message in request.prompt):
            raise InputError(f"{self.name}: a local model is given text only. Leave out the images.")
        require_extra(self.name)
        with _generating:
            from tercet_llm.client.decoding import load

            model, started = load(self.name, last_saved(self.name)), time.perf_counter()
            reply = model.choose(request) if request.choices else model.reply(request, self._options)
        seconds = round(time.perf_counter() - started, 3)
        return reply.model_copy(update={"model": self.name, "cost": 0.0, "seconds": seconds})
