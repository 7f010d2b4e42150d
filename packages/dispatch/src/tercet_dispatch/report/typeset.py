"""Markdown with LaTeX, as HTML with MathML. A model may have written it, so only layout gets through."""

import html
import re
from typing import Any
from xml.etree import ElementTree

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin

_LAYOUT_ATTRIBUTES = {
    "display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent", "width", "columnalign",
    "linethickness", "lspace", "rspace", "minsize", "maxsize", "movablelimits",
}  # fmt: skip


def typeset(markdown: str) -> Markup:
    parser = MarkdownIt("zero").enable(
        ["heading", "list", "table", "emphasis", "backticks", "fence", "escape"]
    )
    parser.use(dollarmath_plugin, renderer=_mathml, allow_labels=False, double_inline=True)
    tokens = parser.parse(markdown)
    for token in tokens:
        if token.type.startswith("heading"):
            token.tag = "h3"  # the page owns the larger headings
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def _mathml(latex: str, options: dict[str, Any]) -> str:
    try:
        latex = re.sub(r"\\bar(?![A-Za-z])", r"\\overline", latex)  # browsers draw \bar inside the letter
        root = convert_to_element(latex, display="block" if options["display_mode"] else "inline")
    except Exception:  # the converter has no common base for its errors
        return f"<code>{html.escape(latex)}</code>"
    for element in root.iter():
        element.attrib = {name: value for name, value in element.attrib.items() if name in _LAYOUT_ATTRIBUTES}
        element.text = html.unescape(element.text or "")
    return ElementTree.tostring(root, encoding="unicode", short_empty_elements=False)
