"""Where a request's clauses and sentences begin and end."""

from collections.abc import Sequence

from tercet_dispatch.language.words.scanner import Token

STOPS = (".", "!", "?", ";", "\n", "full stop")
_PAUSES = (",", ":", "(", ")", "|", "-", "/", "+", "then")


def sentence_around(words: Sequence[Token], index: int) -> range:
    start = next((n + 1 for n in range(index - 1, -1, -1) if words[n].text in STOPS), 0)
    return range(start, next((n + 1 for n in range(index, len(words)) if words[n].text in STOPS), len(words)))


def clauses(words: Sequence[Token]) -> list[range]:
    """A mark ends its clause, and a joining word starts the next. A list of names is not cut."""
    starts = [0]
    for n in range(1, len(words)):
        before, word, so_far = words[n - 1], words[n], words[starts[-1] : n]
        if (
            not any(token.text[0].isalnum() for token in so_far)
            or _is_in_a_list(words, n)
            or word.text in STOPS
        ):
            continue
        is_hyphen = before.text == "-" and n > 1 and words[n - 2].end == before.start
        is_run_on = (
            word.name and word.name.form == "name" and len(so_far) > 5 and any(t.name for t in so_far[:-3])
        )
        is_run_on = is_run_on and word.name and word.name.kind != "bus"
        if (before.text in (*STOPS, *_PAUSES) and not is_hyphen) or word.says("joint") or is_run_on:
            starts.append(n)
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(words)], strict=True)]


def _is_in_a_list(words: Sequence[Token], n: int) -> bool:
    following = next_in_list(words, n - 1 if words[n - 1].name or n == 1 else n - 2)
    return following is not None and following >= n


def next_in_list(words: Sequence[Token], index: int) -> int | None:
    """The name that follows this one in a list, as in "dg1, dg2 and the battery"."""
    name, is_joined = words[index].name, False
    for n in range(index + 1, min(index + 6, len(words))) if name else ():
        is_joint = words[n].text in (",", "and", "&", "or", "nor", "+", "/", "n", "plus")
        if other := words[n].name:
            if is_joined:
                return n if name and other.kind == name.kind else None
            if other.form == "name" and other.kind == name.kind:  # type: ignore[union-attr]
                return None
        elif not is_joint and words[n].text not in ("the", "both", "at", "all"):
            return None
        is_joined = is_joined or is_joint
    return None
