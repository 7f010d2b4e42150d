"""Why a reply ended. LiteLLM reports `stop` for every reason that it does not know, and for some it does."""

import json
from contextlib import suppress
from typing import Any

from tercet_llm.client.calls import WHOLE, Reply

CONTEXT_FULL = ("model_context_window_exceeded", "model_length")


class Ending:
    """Give `listen` to LiteLLM as its `logger_fn`, which is shown the provider's own response."""

    def __init__(self) -> None:
        self._body: dict[str, Any] = {}

    def listen(self, details: dict[str, Any]) -> None:
        with suppress(TypeError, ValueError):  # it is also called before there is a response
            self._body = dict(json.loads(details.get("original_response", "")))

    def of(self, choice: Any) -> tuple[str, str | None]:
        """A `Reply`'s finish reason, and its refusal."""
        fields = getattr(choice, "provider_specific_fields", None) or {}
        own = str(
            self._body.get("stop_reason")  # Anthropic
            or self._body.get("stopReason")  # Bedrock
            or self._body.get("done_reason")  # Ollama
            or (self._body.get("done") is False and "unfinished")  # Ollama again, when it gives up
            or (self._body.get("promptFeedback") or {}).get("blockReason")  # Gemini
            or self._body.get("choices", [{}])[0].get("finish_reason")  # OpenAI, and all that follow it
            or fields.get("native_finish_reason")
            or choice.finish_reason
        )
        refusal = getattr(choice.message, "refusal", None)
        if refusal or "content_filter" in (choice.finish_reason, own) or own == "refusal":
            category = (self._body.get("stop_details") or {}).get("category")
            return "content_filter", ": ".join(filter(None, [category, refusal])) or own
        if own in CONTEXT_FULL:
            return "context", None
        if choice.finish_reason == "length" or own == "max_tokens":
            return "length", None
        return ("stop" if own.lower() in WHOLE else own), None


def why_incomplete(reply: Reply) -> str:
    match reply.finish_reason:
        case "length":
            return "it ran out of tokens before the answer was complete. Raise --max-tokens"
        case "context":
            return "its context was full before the answer was complete. Choose a model with a longer context"
        case "content_filter":
            said = f" ({reply.refusal.rstrip('.')})" if reply.refusal else ""
            return f"it refused, or the provider's content filter withheld the reply{said}"
        case other:
            return f"it stopped before the answer was complete, and the provider's reason is {other!r}"
