"""Operators' words, numbers and times, as tokens. The rule-based reader and the audit of a model share them."""

from tercet_dispatch.request.language.amounts import Amount
from tercet_dispatch.request.language.times import Span
from tercet_dispatch.request.language.tokens import Token, tokenise

__all__ = ["Amount", "Span", "Token", "tokenise"]
