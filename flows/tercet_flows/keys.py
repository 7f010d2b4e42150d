"""Keys from Prefect's Secret blocks. They are never parameters, which the server stores and shows."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from prefect import get_client
from prefect.blocks.system import Secret
from prefect.settings import get_current_settings
from pydantic import SecretStr


@contextmanager
def keys_from_blocks(needed: bool) -> Iterator[None]:
    """The block `openai-api-key` stands in for OPENAI_API_KEY, and so on. The environment comes first."""
    found = {}
    for name in _secret_names() if needed else ():
        variable = name.upper().replace("-", "_")
        if name.endswith("-api-key") and not os.environ.get(variable):
            found[variable] = str(Secret.load(name).get())  # type: ignore[union-attr]
    os.environ.update(found)
    try:
        yield
    finally:
        for variable in found:
            os.environ.pop(variable, None)


def lock_temporary_server() -> None:
    """The one that Prefect starts when none is named holds those blocks, and would answer any site's page."""
    settings = get_current_settings()
    if not settings.api.url:
        client, server = settings.api, settings.server.api
        made_up = SecretStr(f"tercet:{secrets.token_urlsafe()}")
        client.auth_string = server.auth_string = client.auth_string or server.auth_string or made_up


def _secret_names() -> list[str]:
    with get_client(sync_client=True) as client:
        return [str(b.name) for b in client.read_block_documents_by_type("secret", include_secrets=False)]
