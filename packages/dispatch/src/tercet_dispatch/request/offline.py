"""Reading with no language model: the rules first, and the tuned reader for what they cannot account for."""

import re
from collections.abc import Iterator
from typing import Literal

from tercet_core import InputError
from tercet_core.installs import how_to_install
from tercet_dispatch.case import Case
from tercet_dispatch.language.reading import Objection, Reading, RefusalError
from tercet_dispatch.request.grammar import read_by_rules
from tercet_dispatch.request.tuned import INSTALL_TARGET, is_installed, read_by_tuned


def read_offline(request: str, case: Case, reader: Literal["auto", "rules", "tuned"] = "auto") -> Reading:
    """The reading names the reader that made it. A refusal gives each reader's reasons."""
    reading = _read(request, case, reader)
    if objections := list(dict.fromkeys(_about_loads(reading, case))):
        raise RefusalError(reading.reader, objections)
    return reading


def _about_loads(reading: Reading, case: Case) -> Iterator[Objection]:
    """The readers take a device's kW as its output, and charging as a battery's. A load can only be off."""
    request = reading.request or ""
    has_vehicles = any(device.is_load and device.has("discharge_kw") for device in case.devices)
    for rule in reading.spec.rules:
        loads = [d.name for word in rule.subjects for d in case.devices_called(word) if d.is_load]
        if loads and not rule.min == rule.max == 0:
            why = f"{loads[0]} is a load, which it can only switch off. In a spec, limit charge_kw or shed_kw"
            yield Objection(request, why)
        elif (
            has_vehicles and rule.of == "bess" and not re.search("batt|bess|storage", request, re.IGNORECASE)
        ):
            yield Objection(request, "it could mean the vehicles too. Name the batteries, or write a spec")


def _read(request: str, case: Case, reader: Literal["auto", "rules", "tuned"]) -> Reading:
    if reader != "auto":
        return read_by_rules(request, case) if reader == "rules" else read_by_tuned(request, case)
    try:
        return read_by_rules(request, case)
    except RefusalError as refusal:
        by_rules = refusal
    if not is_installed():
        raise by_rules.followed_by(
            f"The tuned reader reads freer wording offline. {how_to_install(INSTALL_TARGET)}"
        )
    try:
        return read_by_tuned(request, case)
    except RefusalError as refusal:
        raise by_rules.followed_by(
            "\n".join([f"and by {refusal.reader}:", *map(str, refusal.objections)])
        ) from None
    except InputError as error:
        raise by_rules.followed_by(f"The tuned reader could not be asked. {error}") from None
