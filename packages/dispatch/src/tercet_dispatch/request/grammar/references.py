"""Settle what a word refers to: whether "battery" is one unit or all, and what "it" is."""

from dataclasses import replace

from tercet_dispatch.case import Case
from tercet_dispatch.request.language import Token

_NAMEABLE = ("device", "type", "which", "bus", "line", "profile", "cost", "loss")
_OF_THE_FEEDER = ("import", "export", "voltage", "current")
_EDGE = Token("stop", "", 0, 0, "")


def settle_singulars(tokens: list[Token], case: Case) -> list[Token]:
    """A singular noun becomes the `type`, or else `which`: one unit of several, still to be named."""
    settled = []
    for before, token, after in zip([_EDGE, *tokens], tokens, [*tokens[1:], _EDGE], strict=False):
        if token.kind in ("one", "mass"):
            is_type = (
                len(case.devices_called(token.value)) <= 1
                or before.kind in ("each", "all", "not")  # "each battery"
                or after.value in ("soc", "level")  # "the battery level"
                or (before.kind != "the" and (token.kind == "mass" or after.kind == "quantity"))  # "diesel"
            )
            token = replace(token, kind="type" if is_type else "which")
        settled.append(token)
    return settled


def settle_echoes(tokens: list[Token]) -> list[Token]:
    """After a time, "then" and "too" may point back to it. Before any, they add nothing."""
    settled: list[Token] = []
    for token in tokens:
        if token.kind != "likewise":
            settled.append(token)
        elif any(earlier.kind == "span" for earlier in settled):
            settled.append(
                replace(token, kind="unsupported", value="may point to an earlier time. Give the time")
            )
        elif token.value == "then":
            settled.append(replace(token, kind="and"))
    return settled


def settle_pronouns(tokens: list[Token]) -> list[Token]:
    """A pronoun stands for the one thing that its sentence, or else the last, has named."""
    settled: list[Token] = []
    named: set[tuple[str, object]] = set()
    is_new_sentence = True
    for token in tokens:
        if token.kind == "stop":
            is_new_sentence = True
        elif token.kind in _NAMEABLE or (token.kind == "quantity" and token.value in _OF_THE_FEEDER):
            named = {(token.kind, token.value)} | (set() if is_new_sentence else named)
            is_new_sentence = False
        elif token.kind == "it":
            kind, value = (
                next(iter(named)) if len(named) == 1 else ("unsupported", "could mean several things")
            )
            token = replace(token, kind=kind, value=value)
        settled.append(token)
    return settled
