"""Wordings that both readers understand, to offer with a refusal."""

from collections.abc import Iterable

from tercet_dispatch.request.language import Token

OBJECTIVE_WORDING = "minimise cost"
WORDINGS = {
    "voltage": "keep voltage between 0.95 and 1.05 p.u.",
    "import": "import at most 2.5 MW from 17:00 to 21:00",
    "export": "export at most 500 kW",
    "current": "current in every line at most 150 A",
    "soc": "keep each battery above 30%",
    "bess": "keep each battery above 30%",
    "curtail": "curtail each PV unit by at most 100 kW",
    "load": "load is 10% above forecast",
    "price": "prices are 10% above forecast",
    "dg": "each generator at most 300 kW",
    "svc": "the SVCs are out of service",
    "pv": "PV is 80% of forecast",
}


def wording_like(tokens: Iterable[Token]) -> str:
    """A wording on the same topic as the tokens."""
    topics = (
        token.value.type if token.kind == "device" else token.value
        for token in tokens
        if token.kind in ("quantity", "profile", "device", "type", "which")
    )
    return next((WORDINGS[topic] for topic in topics if topic in WORDINGS), OBJECTIVE_WORDING)
