"""The command. Prefect is imported only once it runs."""

import argparse
import ipaddress
import logging
import os
import signal
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tercet_core import InputError, TercetError
from tercet_core.commands.parsers import Commands, add_command
from tercet_core.installs import jobs, packages
from tercet_core.jobs import Package
from tercet_core.report import render_page

logger = logging.getLogger("tercet.ui")

SERVER_PASSWORD = "PREFECT_SERVER_API_AUTH_STRING"
START_SECONDS = 300


def _add_command(commands: Commands) -> None:
    parser = add_command(commands, "ui", PACKAGE.about, _ui)
    parser.epilog = "Runs go under runs/."
    parser.add_argument(
        "--host", help=f"address to listen on (default: 127.0.0.1). Any other needs {SERVER_PASSWORD}"
    )
    parser.add_argument("--port", type=int, help="port of the UI (default: 4200)")
    parser.add_argument("--limit", type=int, default=2, help="most runs at once; others wait (default: 2)")


def _ui(arguments: argparse.Namespace) -> int:
    if arguments.limit < 1:
        raise InputError(f"--limit: must be 1 or more, not {arguments.limit}.")
    from prefect.settings import Settings
    from tercet_dispatch.console import serving

    from tercet_core.runs import DEFAULT_PARENT
    from tercet_flows.artifacts import REPORTS_URL
    from tercet_flows.ui.pages import serving_pages
    from tercet_flows.ui.processes import child

    settings = Settings()  # from the environment and the profile, as the child processes will see them
    password = secret.get_secret_value() if (secret := settings.server.api.auth_string) else ""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with ExitStack() as running:
        children = []
        if api := settings.api.url:
            if arguments.host or arguments.port:
                raise InputError(f"--host and --port start a server, but PREFECT_API_URL names {api}.")
            _join(api, None)
            page = settings.ui_url
        else:
            page, command = _own_server(arguments, password)
            logger.info("Starting a Prefect server, with its database in %s.", settings.home)
            children.append(running.enter_context(child("The Prefect server", *command, quiet=True)))
            _join(f"{page}/api", children[0])
        pages = running.enter_context(serving_pages())
        os.environ.setdefault(REPORTS_URL, pages.address)
        console = running.enter_context(serving(DEFAULT_PARENT, password=password, home=pages.address))
        runner = ["tercet_flows.ui.deployments", str(arguments.limit)]
        children.append(running.enter_context(child("The process that serves the flows", *runner)))
        pages.home = _home(str(page), console)
        print(f"Tercet is at {pages.address}, and Prefect at {page}. Ctrl-C stops them.", flush=True)
        try:
            while True:
                for process in children:
                    process.check()
                time.sleep(0.5)
        except KeyboardInterrupt:
            logger.info("Stopping. Retry an unfinished run in the UI, or use `tercet resume`.")
    return 0


def _home(prefect: str, console: str) -> str:
    """The list of jobs, each linked to its form."""
    from prefect.context import SettingsContext, get_settings_context
    from prefect.settings import Settings

    from tercet_flows.ui.deployments import deployment

    with SettingsContext(profile=get_settings_context().profile, settings=Settings()):  # with our server
        deployments = {kind: deployment(job).apply() for kind, job in jobs().items()}
    page = Path(__file__).with_name("home.html")
    return render_page(page, packages=packages(), deployments=deployments, prefect=prefect, console=console)


def _own_server(arguments: argparse.Namespace, password: str) -> tuple[str, list[str]]:
    """The UI's address and the server's command line. Child processes find it through the environment."""
    host, port = arguments.host or "127.0.0.1", 4200 if arguments.port is None else arguments.port
    try:
        address = ipaddress.IPv4Address(socket.gethostbyname(host))
    except (OSError, UnicodeError):
        raise InputError(f"--host: {host!r} is not an IPv4 address or a known name.") from None
    if not address.is_loopback and not all(password.partition(":")):
        raise InputError(
            f"--host {host} would let anyone who reaches it run code here. "
            f"Set {SERVER_PASSWORD} to NAME:PASSWORD first, or use an SSH tunnel."
        )
    if not 0 < port < 2**16:
        raise InputError(f"--port: must be from 1 to 65535, not {port}.")
    try:
        socket.create_server((str(address), port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({os.strerror(error.errno or 0)}). Choose another --port, "
            "or set PREFECT_API_URL to join the server there."
        ) from None
    page = f"http://{'127.0.0.1' if address.is_unspecified else address}:{port}"
    os.environ["PREFECT_API_URL"] = f"{page}/api"
    os.environ.setdefault("PREFECT_SERVER_UI_API_URL", "/api")  # by whatever name the browser knows us
    os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", page)  # Prefect's default is every site
    if password:
        os.environ["PREFECT_API_AUTH_STRING"] = password
    else:
        os.environ.setdefault("PREFECT_SERVER_CSRF_PROTECTION_ENABLED", "true")
    return page, ["tercet_flows.ui.server", host, str(address), str(port)]


def _join(api: str, server: Any) -> None:
    """Wait for our own `server` to answer. Another's has to answer at once."""
    import httpx

    deadline = time.monotonic() + (START_SECONDS if server else 0)
    while True:
        try:
            httpx.get(f"{api.rstrip('/')}/health", timeout=10, trust_env=not server)
            return
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if not server:
                raise InputError(f"PREFECT_API_URL: no server answers at {api} ({error}).") from None
            server.check()
            if time.monotonic() > deadline:
                raise TercetError(f"The Prefect server did not answer within {START_SECONDS} s.") from None
        time.sleep(0.5)


PACKAGE = Package("start every job from a form in the Prefect UI", commands=_add_command)
