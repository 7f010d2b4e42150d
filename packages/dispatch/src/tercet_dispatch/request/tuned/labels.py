"""What the tagger can say of a word: the kind of clause that it is in, and its role there."""

from tercet_dispatch.spec import Objective

# Those that the shipped adapter was trained on: its outputs are in this order.
OBJECTIVES: tuple[Objective, ...] = ("cost", "loss", "peak_import", "curtailment", "voltage_deviation")
MEASURES = (
    "voltage", "import", "export", "exchange", "current", "output", "charge", "discharge", "either_way",
    "reactive", "inject", "absorb", "level", "curtailed",
)  # fmt: skip
NETWORK_MEASURES = ("voltage", "current", "import", "export", "exchange")  # the others are of a device
BANS = (
    "no_import", "no_export", "no_exchange", "no_output", "no_charge", "no_discharge", "no_reactive",
    "no_inject", "no_absorb", "no_curtailed",
)  # fmt: skip
_PAIRS = {"charge": "discharge", "inject": "absorb", "import": "export"}
OPPOSITE = _PAIRS | {other: one for one, other in _PAIRS.items()}
PROFILES = ("load", "pv", "price", "wind")
REFUSALS = {
    "total": "it limits a total over time, which a spec cannot hold",
    "sum": "it relates or adds up several units, which a spec cannot do",
    "change": "it is about change over time, which a spec cannot hold",
    "condition": "it sets a condition",
    "vague": "it gives no exact amount",
    "vague_time": "it gives no exact clock times",
    "place": "it names something that the case does not have",
    "other_goal": "a plan minimises one of cost, losses, peak import, curtailment or voltage deviation",
    "other": "it asks for something that a spec cannot hold",
    "two_ways": "it can be read in two ways",
}
REMARKS = ("aside", "in_service")  # which ask for nothing
KINDS = (*REMARKS, "plan", "outage", *OBJECTIVES, *MEASURES, *BANS, *PROFILES, *REFUSALS)

SIDES = ("min", "max", "exact", "within", "centre")
CHANGES = ("up", "down", "to")
# The roles that each kind of piece can have. The phrase bank gives the first by default.
ROLES_OF = {
    "amount": ("name", "count", "withdrawn", "background", "duration", *SIDES, *CHANGES),
    "time": ("during", "outside", "start", "end", "background"),
    "device": ("subject", "spared"),
    "type": ("subject", "spared"),
}
ROLES = tuple(dict.fromkeys(role for roles in ROLES_OF.values() for role in roles))

# The tagger's outputs for a word: the kinds, then the roles, then whether the word opens a clause.
OUTPUTS = (*(f"kind:{kind}" for kind in KINDS), *(f"role:{role}" for role in ROLES), "opens")

# Entries of `signs.toml` that a clause may mention only if its kind is about them.
TOPICS = (
    "cost", "loss", "spill", "voltage", "import", "export", "charge", "discharge", "reactive", "level",
    "inject", "absorb", "control",
)  # fmt: skip
