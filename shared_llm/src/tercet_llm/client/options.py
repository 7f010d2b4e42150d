"""The settings of a model, which every system's config class inherits."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tercet_core.config import Adjustable
from tercet_llm.client.redaction import redact


class ModelOptions(BaseModel):
    """Which model answers, and within what limits. These are stored with a run, so none is a key."""

    model_config = ConfigDict(
        title="language model", frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True
    )

    model: str | None = Field(
        default_factory=lambda: os.environ.get("TERCET_MODEL"),
        validate_default=True,
        description="a LiteLLM name, local/<Hugging Face name or folder> or replay/<calls.jsonl> "
        "(default: $TERCET_MODEL)",
    )
    api_base: Adjustable[str | None] = Field(
        default=None, description="address of the model's server, such as vLLM's"
    )
    temperature: float | None = Field(
        default=None, ge=0, description="sampling temperature (default: the model's own)"
    )
    max_tokens: Adjustable[int] = Field(
        default=16000, gt=0, description="longest reply in tokens, reasoning included"
    )
    timeout_s: Adjustable[float] = Field(
        default=600, gt=0, le=86400, description="seconds to wait for one reply"
    )
    retries: int = Field(default=3, ge=0, description="further tries after a time-out or a passing fault")
    concurrency: int = Field(default=4, gt=0, description="most calls in flight at once")
    max_calls: Adjustable[int | None] = Field(
        default=None, ge=0, description="stop rather than make more calls"
    )
    max_cost: Adjustable[float | None] = Field(
        default=None, ge=0, description="stop rather than spend more US dollars"
    )
    cache: Path | None = Field(default=None, description="folder that keeps replies for reuse across runs")
    prompts: Path | None = Field(default=None, description="folder of templates that replace the built-in")

    @field_validator("model", "api_base")
    @classmethod
    def _blank_is_none(cls, text: str | None) -> str | None:
        return (text or "").strip() or None

    @field_validator("api_base")
    @classmethod
    def _address_without_credentials(cls, address: str | None) -> str | None:
        if address is None:
            return None
        if "@" in address or "?" in address or redact(address) != address:
            raise ValueError(
                "must hold no password, key or query, since it is stored with the run. "
                "Put the key in the provider's variable, such as OPENAI_API_KEY"
            )
        parts = urlsplit(address)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address such as http://localhost:8000/v1")
        return address
