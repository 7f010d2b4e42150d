"""Text for a terminal, which a user's or a model's words must not be able to steer."""

import re
from collections.abc import Sequence
from itertools import zip_longest


def without_controls(text: str) -> str:
    """Only tabs and newlines stay."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The rows in columns."""
    cells = [["".join(c if c.isprintable() else " " for c in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
