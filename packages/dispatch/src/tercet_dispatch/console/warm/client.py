"""The client for hosted models takes seconds to import."""

from tercet_llm.client.hosted import _litellm

_litellm()
