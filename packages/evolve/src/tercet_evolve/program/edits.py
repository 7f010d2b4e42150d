"""Small edits to a program, as a model writes them: a block of old lines, and the lines to put there."""

import re

_BLOCK = re.compile(r"^<{5,9} ?SEARCH *\n(.*?)^={5,9} *\n(.*?)^>{5,9} ?REPLACE", re.MULTILINE | re.DOTALL)


def has_edits(reply: str) -> bool:
    return bool(_BLOCK.search(reply))


def without_edits(reply: str) -> str:
    return _BLOCK.sub(" ", reply)


def edited(source: str, reply: str) -> str:
    """A block with no old lines adds to the end. A ValueError tells the model what is wrong."""
    for number, (old, new) in enumerate(_BLOCK.findall(reply), start=1):
        if not old.strip():
            source = f"{source}\n\n{new}"
        elif (count := source.count(old)) == 1:
            source = source.replace(old, new)
        else:
            raise ValueError(
                f"The SEARCH lines of edit {number} occur {count} times in the parent. "
                "They must be whole lines, copied exactly, that occur once."
            )
    return source.rstrip("\n") + "\n"
