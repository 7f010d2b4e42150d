"""Prefect's server, closed to the pages of other sites."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.context import SettingsContext, get_settings_context
from prefect.server.api.server import create_app
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import Settings

from tercet_core.serving import address_of, own_pages_only, serving
from tercet_flows.ui.command import PASSWORD


class _WaitingSqlite(AioSqliteConfiguration):
    """Unless it locks first, a transaction fails when another writes, and a page loses the click."""

    def begin_transaction(self, session: Any, with_for_update: bool = False) -> Any:
        return super().begin_transaction(session, with_for_update=True)


@contextmanager
def prefect_server(listener: socket.socket, host: str, password: str) -> Iterator[str]:
    """Gives the UI's address. This process and its children are then that server's clients."""
    page = address_of(listener)
    os.environ["PREFECT_API_URL"] = f"{page}/api"
    os.environ.setdefault("PREFECT_UI_URL", ui := f"{page}/v2")  # a link with no version opens the old UI
    os.environ.setdefault("PREFECT_SERVER_UI_API_URL", "/api")  # by whatever name the browser knows us
    os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", page)  # Prefect's default is every site
    if password:
        os.environ["PREFECT_API_AUTH_STRING"] = password
    else:
        os.environ.setdefault("PREFECT_SERVER_CSRF_PROTECTION_ENABLED", "true")
    with SettingsContext(profile=get_settings_context().profile, settings=(settings := Settings())):
        database = settings.server.database.connection_url
        if database and (url := database.get_secret_value()).startswith("sqlite"):
            set_database_config(_WaitingSqlite(connection_url=url))
        app = create_app(final=True)
        with serving(
            # Another site lacks the password, and a proxy in front may bring any name.
            app if password else own_pages_only(app, [host], PASSWORD),
            listener,
            headers=[
                ("Content-Security-Policy", "frame-ancestors 'self'")
            ],  # no site may lure a click on Run
            timeout_keep_alive=settings.server.api.keepalive_timeout,
        ):
            yield ui
