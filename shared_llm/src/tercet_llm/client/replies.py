"""Finding the answer in what a model wrote: past its reasoning, inside its fences and its prose."""

import json
import re
from collections.abc import Iterator

THINKING = re.compile(r"^[ \t]*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL | re.MULTILINE)
THINKING_TAG = re.compile(r"<(/?)think(?:ing)?>")
FENCE = re.compile(r"([ \t]*)(`{3,}|~{3,})[ \t]*([^`\s]*)[^`]*")
LANGUAGE_ALIASES = {"py": "python", "python3": "python"}
# Also the start of near-JSON (single quotes, bare keys, comments), whose parts must not pass for the whole.
JSON_START = re.compile(r"""\[(?=\s*\{)|\{(?=\s*(?:["'}/#]|\w+\s*:))""")
JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"?|[][{}]', re.DOTALL)


def without_thinking(reply: str) -> str:
    """The reply less its <think> blocks. Either tag may be missing."""
    if _is_json(reply):  # any tag is then part of a string
        return reply.strip()
    first = THINKING_TAG.search(reply)
    if first and first[1]:  # some chat templates write the opening tag themselves
        reply = reply[first.end() :]
    return THINKING.sub("", reply).strip()


def code_block(reply: str, language: str = "python") -> str | None:
    """The last fenced block of that language. None if there is none, or if it was cut off."""
    blocks = [code for tag, code in _fenced_blocks(reply) if _language(tag) == _language(language)]
    return blocks[-1] if blocks else None


def json_text(reply: str) -> str:
    """The part of a reply that is meant as its JSON answer, valid or not.

    That is the last fenced value, or else the last that starts a line, or else the longest.
    """
    text = code_block(reply, "json") or reply
    if _is_json(text):
        return text
    spans = list(_json_spans(text))
    if not spans:
        return code_block(text, "") or text
    apart = [(start, end) for start, end in spans if not text[text.rfind("\n", 0, start) + 1 : start].strip()]
    start, end = apart[-1] if apart else max(spans, key=lambda span: span[1] - span[0])
    return text[start:end]


def _fenced_blocks(reply: str) -> Iterator[tuple[str, str | None]]:
    lines = iter(re.split(r"\r?\n", reply))
    for line in lines:
        if opening := FENCE.fullmatch(line):
            indent, fence, tag = opening.groups()
            body: list[str] = []
            for inner in lines:
                too_deep = len(inner) - len(inner.lstrip()) >= len(indent) + 4  # a fence in a docstring
                if inner.strip().startswith(fence) and not inner.strip().strip(fence[0]) and not too_deep:
                    yield tag, "\n".join(body)
                    break
                body.append(inner.removeprefix(indent))
            else:
                yield tag, None


def _language(tag: str) -> str:
    return LANGUAGE_ALIASES.get(tag.lower(), tag.lower())


def _json_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each outermost value starts and ends. One that never closes takes the rest of the text."""
    end = 0
    while opening := JSON_START.search(text, end):
        depth, end = 0, len(text)
        for token in JSON_TOKEN.finditer(text, opening.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if depth == 0:
                end = token.end()
                break
        yield opening.start(), end


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
