"""The server that Prefect starts for a flow when none is named. It holds the same Secret blocks as the UI."""

import secrets

from prefect.settings import get_current_settings
from pydantic import SecretStr


def lock_temporary_server() -> None:
    """Give it a password that only this process knows. As it comes, it answers any site's page."""
    settings = get_current_settings()
    if not settings.api.url:
        client, server = settings.api, settings.server.api
        made_up = SecretStr(f"tercet:{secrets.token_urlsafe()}")
        client.auth_string = server.auth_string = client.auth_string or server.auth_string or made_up
