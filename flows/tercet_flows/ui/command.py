"""The command. Prefect is imported only once it runs."""

import argparse
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tercet_core import InputError, TercetError
from tercet_core.commands.parsers import Commands, add_command
from tercet_core.installs import jobs, packages
from tercet_core.jobs import Package
from tercet_core.report import render_page
from tercet_core.runs import DEFAULT_PARENT
from tercet_core.serving import address_of, listening, serving

logger = logging.getLogger("tercet.ui")

PASSWORD = "PREFECT_SERVER_API_AUTH_STRING"
GRACE_SECONDS = 15


def _add_command(commands: Commands) -> None:
    parser = add_command(commands, "ui", PACKAGE.about, _ui)
    parser.epilog = "Runs go under runs/."
    parser.add_argument(
        "--host", help=f"address to listen on (default: 127.0.0.1). Any other needs {PASSWORD}"
    )
    parser.add_argument("--port", type=int, help="port of Prefect's UI (default: 4200)")
    parser.add_argument("--limit", type=int, default=2, help="most runs at once; others wait (default: 2)")


def _ui(arguments: argparse.Namespace) -> int:
    if arguments.limit < 1:
        raise InputError(f"--limit: must be 1 or more, not {arguments.limit}.")
    from prefect.settings import Settings

    from tercet_dispatch import console
    from tercet_flows.artifacts import REPORTS_URL
    from tercet_flows.ui import pages, server

    logging.getLogger("tercet").propagate = False  # or Prefect would print each line again
    settings = Settings()  # from the environment and the profile, as the runs will see them
    password = secret.get_secret_value() if (secret := settings.server.api.auth_string) else ""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with ExitStack() as running:
        start = running.enter_context
        home = address_of(listener := start(pages.listener()))
        if not (api := settings.api.url):
            host = arguments.host or "127.0.0.1"
            own = start(
                listening(host, 4200 if arguments.port is None else arguments.port, password, PASSWORD)
            )
            logger.info("Starting a Prefect server, with its database in %s.", settings.home)
            prefect = start(server.prefect_server(own, host, password))
        elif arguments.host or arguments.port:
            raise InputError(f"--host and --port start a server, but PREFECT_API_URL names {api}.")
        else:
            prefect = settings.ui_url or api
        links = {"prefect": prefect, "deployments": _deploy()}
        links["console"] = start(console.serving(DEFAULT_PARENT, password=password, home=home))
        page = render_page(Path(__file__).with_name("home.html"), packages=packages(), **links)
        start(serving(pages.pages(page), listener))
        os.environ.setdefault(REPORTS_URL, home)
        runner = start(_runner(arguments.limit))
        print(f"Tercet is at {home}, and Prefect at {prefect}. Ctrl-C stops them.", flush=True)
        with suppress(KeyboardInterrupt):
            raise TercetError(f"The process that starts runs ended, with status {runner.wait()}: see above.")
        logger.info("Stopping. Retry an unfinished run in the UI, or use `tercet resume`.")
    return 0


def _deploy() -> dict[str, object]:
    """Each job's deployment, by its kind."""
    from prefect import get_client

    from tercet_flows.ui.deployments import deployment

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise InputError(f"PREFECT_API_URL: no server answers at {client.api_url} ({error}).")
    return {kind: deployment(job).apply() for kind, job in jobs().items()}


@contextmanager
def _runner(limit: int) -> Iterator[subprocess.Popen[bytes]]:
    """It has a session of its own, so that Ctrl-C ends the runs first and the server after them."""
    import psutil

    command = [sys.executable, "-P", "-m", "tercet_flows.ui.deployments", str(limit)]
    with psutil.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield process
        finally:
            family = [process]
            with suppress(psutil.Error, KeyboardInterrupt):  # a second Ctrl-C skips the wait
                family += process.children(recursive=True)
                process.terminate()
                process.wait(GRACE_SECONDS)
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()


PACKAGE = Package("start every job from a form in the Prefect UI", commands=_add_command)
