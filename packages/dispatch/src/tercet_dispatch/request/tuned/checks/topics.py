"""A clause must mention what the tagger says it is about, and nothing that its reading leaves out."""

from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found, pattern
from tercet_dispatch.request.tuned.labels import BANS, OPPOSITE, TOPICS
from tercet_dispatch.request.tuned.tags import UNSURE

# For each kind of clause: topics of which it must mention one (if any are listed), and others that it may.
_MENTIONS: dict[str, tuple[str, str]] = {
    "plan": ("", "peak"),
    "outage": ("", "output reactive"),
    "cost": ("cost", "import output"),
    "loss": ("loss", "current spill"),
    "peak_import": ("peak", "import"),
    "curtailment": ("spill sun", "output absorb loss"),
    "voltage_deviation": ("voltage deviation", ""),
    "voltage": ("", "voltage peak"),
    "current": ("", "current peak"),
    "import": ("import grid", "peak output"),
    "export": ("export outwards", "peak output inject absorb"),
    "exchange": ("import grid", "export"),
    "output": ("", "output peak discharge inject export"),
    "charge": ("charge inwards", "import absorb peak"),
    "discharge": ("discharge output outwards", "export inject peak"),
    "either_way": ("", "charge discharge output import export"),
    "reactive": ("", "reactive output inject absorb import export"),
    "inject": ("inject output", "reactive export"),
    "absorb": ("absorb", "reactive import"),
    "level": ("", "level charge discharge"),
    "curtailed": ("spill waste", "output"),
}


def check_topics(clause: Clause, previous: Clause | None) -> None:
    measure = clause.kind.removeprefix("no_")
    needed, others = (topics.split() for topics in _MENTIONS.get(measure, ("", "cost output import")))
    if clause.kind in BANS and measure in OPPOSITE:
        needed.append(OPPOSITE[measure])  # `check_flow` sorts the two out
    if clause.kind == "no_output":
        others.append("charge")
    if needed and not any(map(clause.says, needed)) and not _carries_on(clause, previous, needed):
        raise DoubtError(clause, UNSURE)
    follows_curtailment = previous and previous.kind.removeprefix("no_") == "curtailed"
    if follows_curtailment and clause.kind == "output" and _could_be_curtailment(clause):
        raise DoubtError(clause, "it could limit the output, or what is curtailed")
    wording = pattern("harmless_topic").sub("", clause.wording)
    for topic in TOPICS:
        if topic not in (*needed, *others) and (words := found(topic, wording)):
            raise DoubtError(clause, f'nothing in the reading accounts for "{words}"')


def _carries_on(clause: Clause, previous: Clause | None, topics: list[str]) -> bool:
    """From a clause of its own kind, or from a heading such as "Import limits:"."""
    if previous and previous.is_remark:
        return any(map(previous.says, topics))
    return previous is not None and previous.kind == clause.kind


def _could_be_curtailment(clause: Clause) -> bool:
    return not clause.says("output") and any(piece.value.type != "dg" for piece in clause.of("device"))
