"""Finding the answer in what a model wrote: past its reasoning, inside its fences and its prose."""

import json
import re
from collections.abc import Iterator

THINKING = re.compile(r"^[ \t]*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL | re.MULTILINE)
THINKING_TAG = re.compile(r"<(/?)think(?:ing)?>")
LANGUAGE_ALIASES = {"py": "python", "python3": "python"}
# Also the start of near-JSON (single quotes, bare keys, comments), whose parts must not pass for the whole.
JSON_START = re.compile(r"""\[(?=\s*\{)|\{(?=\s*(?:["'}/#]|\w+\s*:))""")


def without_thinking(reply: str) -> str:
    """The reply less its <think> blocks. Either tag may be missing."""
    if is_json(reply):  # any tag is then part of a string
        return reply.strip()
    first = THINKING_TAG.search(reply)
    if first and first[1]:  # some chat templates write the opening tag themselves
        reply = reply[first.end() :]
    return THINKING.sub("", reply).strip()


def code_block(reply: str, language: str = "python") -> str | None:
    """The last fenced block of that language. None if there is none, or if it was cut off."""
    from markdown_it import MarkdownIt

    code = None
    for block in MarkdownIt("commonmark").disable(["html_block", "inline"]).parse(reply + "\n"):
        if block.type == "fence" and block.map and _language(block.info) == _language(language):
            is_closed = block.content.count("\n") == block.map[1] - block.map[0] - 2
            code = block.content.removesuffix("\n") if is_closed else None
    return code


def json_text(reply: str) -> str:
    """The part of a reply that is meant as its JSON answer, valid or not. Nothing is mended.

    That is the last fenced value, or else the last that starts a line, or else the longest.
    """
    text = code_block(reply, "json") or reply
    if is_json(text):
        return text
    spans = list(_json_spans(text))
    if not spans:
        return code_block(text, "") or text
    apart = [(start, end) for start, end in spans if not text[text.rfind("\n", 0, start) + 1 : start].strip()]
    start, end = apart[-1] if apart else max(spans, key=lambda span: span[1] - span[0])
    return text[start:end]


def _language(info: str) -> str:
    tag = info.strip().partition(" ")[0].lower()
    return LANGUAGE_ALIASES.get(tag, tag)


def _json_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each outermost value starts and ends. A broken one takes the rest of the text."""
    end = 0
    while opening := JSON_START.search(text, end):
        try:
            _, end = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            end = len(text)
        yield opening.start(), end


def is_json(text: str | bytes) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
