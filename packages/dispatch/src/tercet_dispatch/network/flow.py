"""The power flow of a circuit, for many steps at once.

Currents are injected into one factorised admittance matrix until the voltages settle. Newton's method takes
over where that fails, or where a generator holds a voltage.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet_dispatch.arrays import Indices, Phasors, Series
from tercet_dispatch.network.circuit import Circuit
from tercet_dispatch.network.jacobian import Jacobian
from tercet_dispatch.network.loading import Admittance, Loading

SETTLED = 2e-9  # p.u.
MOST_INJECTIONS, MOST_NEWTON_STEPS = 80, 30
LONGEST_STEP = 0.3
LOWEST_VOLTAGE = 0.4  # under heavy load a second solution lies lower, where no feeder runs
TURN = np.exp(2j * np.pi / 3)


@dataclass(frozen=True, eq=False)
class Flow:
    """Arrays end with the step, and hold NaN in one that has no solution."""

    loading: Loading
    volts: Phasors  # by node
    held_kvar: Series

    @cached_property
    def conductor_volts(self) -> Phasors:
        """Past any tap."""
        return np.asarray(self.loading.factors[1] * (self.loading.circuit.to_conductors @ self.volts))

    @cached_property
    def conductor_currents(self) -> Phasors:
        """Past any tap, and as if every switch and capacitor were closed."""
        return np.asarray(self.loading.circuit.conductors.admittance @ self.conductor_volts)

    @cached_property
    def amperes(self) -> Phasors:
        """By conductor."""
        weight = self.loading.circuit.conductors.amperes[:, None] * self.loading.factors[0]
        return np.asarray(weight * self.conductor_currents)

    @cached_property
    def source_currents(self) -> Phasors:
        return np.asarray(self.loading.circuit.source_admittance @ (self.loading.source_volts - self.volts))

    @cached_property
    def import_kva(self) -> Phasors:
        """As all that the network takes: the current of a stiff source is a difference of large numbers."""
        loading, at = self.loading, self.loading.circuit.to_conductors @ self.volts
        taken = (at * (loading.factors[0] * self.conductor_currents).conj()).sum(axis=0)
        drawn = loading.ports.drawn(loading.nominal_kva, abs(loading.across @ self.volts))
        return np.asarray(taken + drawn.sum(axis=0) - 1j * self.held_kvar.sum(axis=0))

    @property
    def loss_kw(self) -> Series:
        entering = (self.conductor_volts * self.conductor_currents.conj()).real
        return np.asarray(self.loading.circuit.is_lossy @ entering)


def sequences(circuit: Circuit, volts: Phasors) -> tuple[Phasors, Phasors]:
    """Three times the positive and the negative sequence, at each bus with three phases."""
    a, b, c = volts[np.array([*circuit.triples.values()], dtype=np.int64).reshape(-1, 3).T]
    forward, backward = a + TURN * b + TURN**2 * c, a + TURN**2 * b + TURN * c
    return forward, backward


def unbalance(circuit: Circuit, volts: Phasors) -> Series:
    """The negative sequence over the positive, whichever way the phases turn."""
    both = abs(np.array(sequences(circuit, volts)))
    return np.asarray(both.min(axis=0) / both.max(axis=0).clip(1e-12))  # a bus may have no supply


def solved(loading: Loading, near: Flow | None = None) -> Flow:
    guess = np.repeat(loading.circuit.start[:, None], loading.steps, axis=1)
    guess = guess if near is None else np.where(np.isnan(near.volts), guess, near.volts)
    kvar = np.zeros((len(loading.held), loading.steps))
    with np.errstate(all="ignore"):
        volts = np.full_like(guess, np.nan) if loading.held else _by_injection(loading, guess.copy())
        for steps, admittance in loading.admittances:
            for t in steps[np.isnan(volts[0, steps])]:
                volts[:, [t]], kvar[:, [t]] = _by_newton(loading, np.array([t]), admittance, guess[:, [t]])
    return Flow(loading, volts, kvar)


def _by_injection(loading: Loading, volts: Phasors) -> Phasors:
    """The loads of all steps are worked out at once, though each set of positions has its own matrix."""
    moving, which = np.arange(loading.steps), np.empty(loading.steps, dtype=int)
    for number, (steps, _) in enumerate(loading.admittances):
        which[steps] = number
    for _ in range(MOST_INJECTIONS):
        before = volts[:, moving]
        now = loading.supplied[:, moving] - loading.drawn(moving, before) + loading.circuit.steadying @ before
        for number in set(which[moving].tolist()):
            sharing = which[moving] == number
            now[:, sharing] = loading.admittances[number][1].factorised.solve(now[:, sharing])
        volts[:, moving] = now
        if not (moving := moving[~(abs(now - before).max(axis=0) < SETTLED)]).size:
            break
    volts[:, moving] = np.nan
    return volts


def _by_newton(
    loading: Loading, step: Indices, admittance: Admittance, volts: Phasors
) -> tuple[Phasors, Series]:
    nodes, wanted = [*loading.held], np.array([*loading.held.values()])[:, None]
    kvar, places = np.zeros((len(nodes), 1)), loading.circuit.place_nodes
    places = places[loading.circuit.start[places] != 0]
    for _ in range(MOST_NEWTON_STEPS):
        unmet = loading.supplied[:, step] - admittance.matrix @ volts - loading.drawn(step, volts)
        unmet[nodes] += (1j * kvar / volts[nodes]).conj()
        try:
            equations = Jacobian(loading, step, volts, kvar)
        except RuntimeError:  # singular
            break
        change, more = equations.solve(unmet[..., None], (wanted - abs(volts[nodes]))[..., None])
        share = min(1, LONGEST_STEP / max(longest := abs(change).max(), SETTLED))
        volts, kvar = volts + share * change[..., 0], kvar + share * more[..., 0]
        if not longest > 50 * SETTLED:
            return (volts if abs(volts[places]).min() > LOWEST_VOLTAGE else volts * np.nan), kvar
    return volts * np.nan, kvar
