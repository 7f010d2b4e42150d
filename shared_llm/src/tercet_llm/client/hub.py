"""Files from the Hugging Face hub."""

import os
from pathlib import Path

from tercet_core import InputError
from tercet_llm.client.redaction import first_line


def cached_file(repository: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, file)
    except ValueError:  # not a name that the hub allows
        return None
    return Path(cached) if isinstance(cached, str) else None


def hub_file(model: str, file: str, advice: str) -> Path:
    """The hub is asked only for what is not cached, so later runs are quick and need no network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    repository = model.removeprefix("local/")
    try:
        return cached_file(repository, file) or Path(hf_hub_download(repository, file))
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise InputError(
            f"{model}: its {file} is not cached and cannot be downloaded ({first_line(error)}). "
            f"Run once with the network on, or {advice}."
        ) from None
