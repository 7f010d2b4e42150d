"""Prefect's server, closed to the pages of other sites."""

import sys

import uvicorn
from prefect.server.api.server import create_app
from prefect.settings import get_current_settings

from tercet_core.origins import own_pages_only
from tercet_flows.ui.command import SERVER_PASSWORD

if __name__ == "__main__":
    _, name, address, port = sys.argv
    settings, prefect = get_current_settings().server, create_app(final=True)
    uvicorn.run(
        # Another site lacks the password, and a proxy in front may bring any name.
        prefect if settings.api.auth_string else own_pages_only(prefect, [name], SERVER_PASSWORD),
        host=address,
        port=int(port),
        headers=[("Content-Security-Policy", "frame-ancestors 'self'")],  # no site may lure a click on Run
        timeout_keep_alive=settings.api.keepalive_timeout,
        log_level=settings.logging_level.lower(),
    )
