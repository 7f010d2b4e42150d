"""What the tuned reader chooses between, and the marks by which its network scores each option."""

from typing import NamedTuple

from tercet_dispatch.language.grammar import Fragment

HERE = -1  # stands for the row of whichever anchor an option is tried on
LINKS = ("subject", "time", "qualifier")

# A row is a token or a clause. A mark is a tag on one row, or one of the LINKS from a row to another.
Mark = tuple[int, str] | tuple[int, str, int]


class Topic(NamedTuple):
    """Something that words may say, as yet without its time."""

    marks: tuple[Mark, ...]
    readings: tuple[Fragment, ...] = ()  # none for a remark; several where only the writer can tell
    question: str = ""  # which tells them apart
    uses: tuple[int, ...] = ()  # the tokens that it draws on


class Timing(NamedTuple):
    marks: tuple[Mark, ...]
    spans: tuple[Fragment, ...] = ({},)  # each with its window and days
    uses: tuple[int, ...] = ()
    is_deadline: bool = False  # so that only the end of its window counts
    is_open: bool = False  # whether the words give only one end of its window
    midnight: str = ""  # the small word before it, where that end is midnight
