"""Listening for the console. What is slow to import is imported only once it is asked for."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tercet_core import InputError
from tercet_core import serving as http
from tercet_core.errors import validated
from tercet_core.installs import missing
from tercet_dispatch.config import AgentOptions, ConsoleConfig
from tercet_dispatch.console.workers import await_warmth, warm_up

logger = logging.getLogger("tercet.dispatch")

PASSWORD = "TERCET_CONSOLE_PASSWORD"


def serve(config: ConsoleConfig) -> int:
    """The command."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with _serving(config, os.environ.pop(PASSWORD, ""), "", is_awaited=True) as address:
        print(f"The console is at {address}. Ctrl-C stops it.", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
    return 0


@contextmanager
def serving(
    runs: Path, port: int = 0, *, password: str = "", home: str = "", **options: Any
) -> Iterator[str]:
    """Serve the console for the folder `runs`, on loopback and by default on a free port. Yields its address.

    `password` is NAME:PASSWORD, `home` is a page to link back to, and `options` are the command's flags.
    Workers import the main module, so a script must keep this under `if __name__ == "__main__"`.
    """
    config = validated(ConsoleConfig, {"runs": runs, "port": port, **options})
    with _serving(config, password, home) as address:
        yield address


@contextmanager
def _serving(config: ConsoleConfig, password: str, home: str, is_awaited: bool = False) -> Iterator[str]:
    if not all(map(find_spec, ("fastapi", "plotly", "uvicorn"))):
        raise missing("The console", "./packages/dispatch[console]")
    if password and not all(password.partition(":")):
        raise InputError(f"{PASSWORD}: write it as NAME:PASSWORD.")
    with http.listening(config.host, config.port, password, PASSWORD) as listener:
        logger.info("Warming up the console.")
        warm_up(with_model=config.model is not None)

        from tercet_dispatch.console.app import create_app

        options = {name: getattr(config, name) for name in (*AgentOptions.model_fields, "reader")}
        app = create_app(config.runs, config.limit, options, password, home)
        # Another site lacks the password, and a proxy in front may bring any name.
        guarded = http.own_pages_only(app, None if password else [config.host], PASSWORD)
        with http.serving(guarded, listener, ws="none"), closing(app.state.console.plans):
            if is_awaited:
                await_warmth()
            yield http.address_of(listener)
