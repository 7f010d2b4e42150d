"""What is bought at the substation, as against what is sold."""

import numpy as np

from tercet_dispatch.arrays import Flags, Series
from tercet_dispatch.model.algebra import Expression, lift
from tercet_dispatch.model.assembly import Model


def bought_kw(m: Model, exactly: Flags, corner: int = 0) -> Expression:
    """At least the import, and at least 0: so it is what is bought, wherever that costs something.

    In the steps where more would pay, it must be so `exactly`, and the direction is then a decision.
    """
    imported, (most_in, most_out) = m.networks[corner].import_kw, _reach_kw(m, corner)
    bought = m.variables(
        "bought_kw", imported.shape, low=0, high=most_in, start=most_in / 2, size=most_in.max()
    )
    sign = 1.0 * (most_out == 0)  # where it is known
    if (exactly := exactly & (sign == 0)).any():
        importing = m.switch(f"importing {corner}" if corner else "importing")
        if m.is_decided(importing):
            sign[exactly] = 2 * importing.constant[exactly] - 1
            m.require((sign * imported)[exactly] >= 0)
        else:
            m.require((bought - most_in * importing)[exactly] <= 0)
            m.require((bought - imported - most_out * (1 - importing))[exactly] <= 0)
    m.require((bought - (sign > 0) * imported)[sign != 0] == 0)
    m.require((bought - imported)[sign == 0] >= 0)
    return bought


def surcharge_per_h(m: Model) -> Expression:
    """What the source's own cost curve adds to the price."""
    case, imported, (most_in, most_out) = m.problem.case, m.network.import_kw, _reach_kw(m, 0)
    money, size = lift(np.zeros(m.problem.steps)), most_in.max()
    if case.import_cost_per_kw2h:
        kw = m.variables("exchanged_kw", imported.shape, low=-most_out - size, high=most_in, size=size)
        m.require(kw == imported)
        money += case.import_cost_per_kw2h * m.square("exchanged_kw_squared", kw)
    for threshold, rise in case.import_rises:
        above = m.variables("above_kw", imported.shape, low=0, high=most_in, start=most_in / 2, size=size)
        m.require(above >= imported - threshold)
        money += rise * above
    return money


def _reach_kw(m: Model, corner: int) -> tuple[Series, Series]:
    """More than could be imported, and than could be exported. Losses are taken to be less than the load."""
    problem, forecasts = m.problem, m.problem.corners[corner]
    shunt_kw = np.array([0, *(kva.real for kva in problem.case.shunt_kva.values())])
    load_kw, drawn_kw, given_kw = problem.load_kva.real * forecasts.load, 0.0, 0.0
    for device in problem.case.devices:
        drawn_kw -= problem.ratings[device.name].p_min_kw.clip(max=0) * forecasts.of(device)
        given_kw += problem.ratings[device.name].p_max_kw.clip(min=0) * forecasts.of(device)
    most_in = 2 * (abs(load_kw).sum(axis=0) + drawn_kw + abs(shunt_kw).sum()) + problem.base_kva
    return most_in, (given_kw - 2 * shunt_kw.clip(max=0).sum() - load_kw.sum(axis=0)).clip(0)
