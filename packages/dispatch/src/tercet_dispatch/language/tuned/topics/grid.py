"""What an amount could say of controls, lines, buses and the source."""

from tercet_dispatch.language.tuned.topics.about import About, Said, against_rating, factors
from tercet_dispatch.language.words.amounts import Amount


def of_control(amount: Amount, about: About) -> Said:
    if amount.unit == "count" and amount.high is not None:
        yield ("positions",), about.set(position_min=amount.value, position_max=amount.high)
    elif amount.unit in ("count", "x") and amount.value == (whole := int(amount.value)):
        yield ("operations",), {"max_operations": dict.fromkeys(about.words, abs(whole))}
        yield ("held at",), about.set(position_init=whole, max_operations=0)
        yield from (
            ((c,), about.set(**{c: whole})) for c in ("position_init", "position_min", "position_max")
        )


def of_line(amount: Amount, about: About) -> Said:
    if amount.unit == "A":
        yield from about.limits(("current",), amount, "current_a")
    lines = [about.case.lines_by_name.get(word) for word in about.words]
    if lines and all(line and line.max_a for line in lines) and amount.unit in ("A", "%"):
        for how, convert in against_rating(amount, "A", "max_a").items():
            yield from (
                about.limits(("current", how), amount, "current_a", convert) if how != "as given" else ()
            )


def of_voltage(amount: Amount, about: About) -> Said:
    case, levels = about.case, {about.case.kv(bus) for bus in about.words or about.case.buses}
    bases = {"kV": min(levels), "V": 1000 * min(levels)} if len(levels) == 1 else {}
    bases |= {"pu": 1, "%": 100} | (
        {"V": 120} if 100 < amount.value < 140 else {}
    )  # as American utilities count
    if not (base := bases.get(amount.unit)):
        return
    if 0.5 < (share := abs(amount.value) / base) < 1.5:
        yield from about.limits(("voltage",), amount, "voltage", lambda value, _: value / base)
        if about.words in ((), (case.slack_bus,)):
            yield ("source voltage",), {"set": {"case": {"slack_voltage": round(share, 6)}}}
    elif share < 0.2 and amount.high is None and amount.unit in ("%", "pu"):
        low, high = round(1 - share, 6), round(1 + share, 6)
        yield ("voltage band",), about.rule("voltage", min=low, max=high)
        yield ("voltage rise",), about.rule("voltage", max=high)
        yield ("voltage drop",), about.rule("voltage", min=low)
        if case.phased:
            yield ("unbalance",), about.rule("unbalance", max=round(share, 6))


def of_load(amount: Amount, about: About) -> Said:
    changes = {("load", way): {"factor": factor} for way, factor in factors(amount).items()}
    if amount.unit in ("kW", "kvar") and amount.high is None:
        ways = {"up": abs(amount.value), "down": -abs(amount.value)}
        changes |= {("further load", way): {f"add_{amount.unit.lower()}": more} for way, more in ways.items()}
    for tags, change in changes.items():
        yield tags, {"adjust": [{"bus": bus, **change} for bus in about.words]}


def of_source(amount: Amount, about: About) -> Said:
    value, unit = amount.value, amount.unit
    for way, factor in factors(amount).items():
        yield from (((forecast, way), {"scale": {forecast: factor}}) for forecast in ("load", "price"))
    if unit in ("kW", "kvar"):
        yield from about.limits(("import",), amount, f"import_{unit.lower()}")
        yield from about.limits(("export",), amount, f"import_{unit.lower()}", way="reverse")
        yield from about.limits(("exchange",), amount, f"import_{unit.lower()}", way="both")
    if amount.high is not None:
        return
    if unit == "kW":
        step = round(value * about.case.step_minutes / 60, 6)
        yield ("import ramp", "an hour"), about.rule("import_kw", take="change", min=-step, max=step)
        yield ("import ramp",), about.rule("import_kw", take="change", min=-value, max=value)
        yield ("losses",), about.rule("loss_kw", max=value)
        yield ("peak so far",), about.set(peak_so_far_kw=value)
    if unit == "kWh":
        yield from about.limits(("energy", "import"), amount, "import_kw", take="energy")
        yield ("energy", "losses"), about.rule("loss_kw", take="energy", max=value)
    if unit in ("pu", "pf", "%") and 0.5 < (factor := value / (100 if unit == "%" else 1)) <= 1:
        yield ("power factor",), about.rule("power_factor", min=round(factor, 6))
    if unit == "%":
        yield ("error",), {"forecast_error": {"load": value / 100}}
    if unit == "price":  # as a factor on the old price and a sum on top, until its time is known
        ways = {"to": (0, value), "up": (1, value), "down": (1, -value)}
        yield from ((("new price", way), {"price": new}) for way, new in ways.items())
    if unit in ("carbon", "price"):
        yield ("carbon",), about.set(co2_kg_per_kwh=value)
    if unit in ("per kW", "money", "count", "price"):
        yield ("demand charge",), about.set(demand_charge=value)
