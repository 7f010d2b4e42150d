"""What Ollama must be told. Left alone, it keeps a few thousand tokens of a prompt and drops the rest."""

import math
import threading
from typing import Any

from tercet_llm.client.calls import Request

CONTEXT_STEP = 8192
TEMPLATE_TOKENS = 512
IMAGE_TOKENS = 4096


class Ollama:
    def __init__(self, model: str, api_base: str | None, key: str | None = None) -> None:
        # Its other two routes lose the reason that a reply ended, or take no context size.
        self.connection = {
            "model": f"ollama_chat/{model.partition('/')[2]}",
            "api_base": api_base and api_base.rstrip("/").removesuffix("/v1"),
            "api_key": key,
        }
        self._context = 0
        self._growing = threading.Lock()

    def parameters(self, request: Request, max_tokens: int) -> dict[str, Any]:
        """A context that holds the prompt and the reply. It never shrinks: a change reloads the model."""
        size = sum(len(message["content"].encode()) for message in request.messages)
        images = sum(len(message.get("images", ())) for message in request.messages)
        # No token is under a byte, and a prompt's average is over two.
        tokens = max(size, size / 2 + max_tokens) + TEMPLATE_TOKENS + images * IMAGE_TOKENS
        with self._growing:
            self._context = max(self._context, math.ceil(tokens / CONTEXT_STEP) * CONTEXT_STEP)
            # The model's own context may be shorter. Ollama must then say so, and drop nothing.
            return {"num_ctx": self._context, "extra_body": {"truncate": False, "shift": False}}
