"""One client for hosted, local and replayed language models, and the prompts that it is given."""

from tercet_llm.client.calls import Message, Usage
from tercet_llm.client.client import Client, Conversation
from tercet_llm.client.embeddings import DEFAULT_EMBEDDER, embed
from tercet_llm.client.options import ModelOptions
from tercet_llm.client.replies import code_block
from tercet_llm.errors import BadReplyError, BudgetError, IncompleteReplyError, PromptTooLongError
from tercet_llm.prompts.templates import Prompts

__all__ = [
    "DEFAULT_EMBEDDER",
    "BadReplyError",
    "BudgetError",
    "Client",
    "Conversation",
    "IncompleteReplyError",
    "Message",
    "ModelOptions",
    "PromptTooLongError",
    "Prompts",
    "Usage",
    "code_block",
    "embed",
]
