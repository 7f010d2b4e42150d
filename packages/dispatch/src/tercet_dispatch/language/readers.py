"""Who reads a request."""

import logging
from pathlib import Path

from tercet_dispatch.case import Case
from tercet_dispatch.config import Reader
from tercet_dispatch.language.reading import Reading
from tercet_dispatch.request import extract, read_offline
from tercet_dispatch.spec import Spec
from tercet_llm import Client

logger = logging.getLogger("tercet.dispatch")


def read_request(
    request: str,
    case: Case,
    client: Client | None = None,
    prompts: Path | None = None,
    sample: int = 0,
    reader: Reader = "auto",
    earlier: Spec | None = None,
) -> Reading:
    """With `earlier`, the request amends that spec."""
    if client is None or reader != "auto":
        return read_offline(request, case, reader)
    logger.info("Reading the request with %s.", client.name)
    return extract(request, case, client, prompts, sample)
