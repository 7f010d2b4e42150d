"""Small edits to a program, as a model writes them: a block of old lines, and the lines to put there."""

import re

_BLOCK = re.compile(r"^<{5,9} ?SEARCH *\n(.*?)^={5,9} *\n(.*?)^>{5,9} ?REPLACE", re.MULTILINE | re.DOTALL)
_START = re.compile(r"^<{5,9} ?SEARCH", re.MULTILINE)


def has_edits(reply: str) -> bool:
    return bool(_START.search(reply))


def without_edits(reply: str) -> str:
    return _START.split(_BLOCK.sub(" ", reply))[0]


def edited(source: str, reply: str) -> str:
    """A block with no old lines adds to the end. A ValueError tells the model what is wrong."""
    if len(blocks := _BLOCK.findall(reply)) < len(_START.findall(reply)):
        raise ValueError("An edit lacks its ======= or its >>>>>>> REPLACE line.")
    source = f"\n{source}"  # so that every line follows a line's end
    for number, (old, new) in enumerate(blocks, start=1):
        if not old.strip():
            source = f"{source}\n\n{new}"
        elif (count := len(re.findall(f"\n(?={re.escape(old)})", source))) == 1:
            source = source.replace(f"\n{old}", f"\n{new}")
        else:
            raise ValueError(
                f"The SEARCH lines of edit {number} occur {count} times in the parent. "
                "They must be whole lines, copied exactly, that occur once."
            )
    return source.strip("\n") + "\n"
