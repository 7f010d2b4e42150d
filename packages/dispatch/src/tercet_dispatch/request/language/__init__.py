"""Operators' words, numbers and times, as tokens. Both readers rest on them."""

from tercet_dispatch.request.language.amounts import Amount
from tercet_dispatch.request.language.times import Span
from tercet_dispatch.request.language.tokens import Token, quote, tokenise

__all__ = ["Amount", "Span", "Token", "quote", "tokenise"]
