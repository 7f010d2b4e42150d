"""Text for Markdown, which the Prefect UI shows."""

import re


def escape_markdown(text: str) -> str:
    """A user's or a model's words on one line, which Markdown must not read as markup or as a link."""
    return re.sub(r"([\\`*_\[\]<>|&!#~:@$])", r"\\\1", " ".join(text.split()))
