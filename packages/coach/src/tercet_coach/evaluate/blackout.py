"""What led to a blackout: which lines went out, in what order and why, and what the agent last did."""

from collections import deque
from datetime import timedelta
from textwrap import shorten
from typing import Any

import numpy as np
from grid2op.Action import BaseAction
from grid2op.Exceptions import ImpossibleRedispatching
from grid2op.Observation import BaseObservation
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import split_substations
from tercet_coach.grid.wiring import Ints

LAST_ACTIONS = 5
Info = dict[str, Any]


def is_blackout(obs: BaseObservation, done: bool) -> bool:
    """grid2op then blanks the observation. Its `exception` cannot tell: a refused action leaves one too."""
    return done and not obs.line_status.any()


def is_dispatch_failure(info: Info) -> bool:
    """Whether the episode ended because the generators could not meet the demand."""
    return any(isinstance(error, ImpossibleRedispatching) for error in info["exception"])


class Recorder:
    """Follows one episode. A calm step costs it one comparison."""

    def __init__(self, layout: Layout, obs: BaseObservation) -> None:
        self._layout = layout
        self._remember(obs)
        self._outages = {
            line: {"line": line, "step": 0, "cause": "start", "wave": 0, "percent": 0}
            for line in np.flatnonzero(~obs.line_status).tolist()
        }
        self._actions: deque[tuple[int, BaseObservation, BaseAction, bool]] = deque(maxlen=LAST_ACTIONS)

    def acted(self, step: int, action: BaseAction, is_refused: bool) -> None:
        if self._actions and action.raise_alert.any() and action == self._actions[-1][2]:
            self._actions.pop()  # an alert is renewed at every step, and would crowd out all else
        self._actions.append((step, self._obs, action, is_refused))

    def survived(self, step: int, obs: BaseObservation, info: Info) -> None:
        for line in np.flatnonzero(obs.line_status != self._line_status).tolist():
            if obs.line_status[line]:
                del self._outages[line]
            else:
                self._outages[line] = self._outage(step, line, info)
        self._remember(obs)

    def _remember(self, obs: BaseObservation) -> None:
        """The agent gets this observation next, and may scale or sort its arrays in place."""
        self._obs, self._rho, self._line_status = obs, obs.rho.copy(), obs.line_status.copy()

    def explain(self, step: int, info: Info) -> dict[str, Any]:
        """The last observation is blank, so the last step is pieced together from its `info`."""
        obs, layout = self._obs, self._layout
        at, _, action, is_refused = self._actions[-1] if self._actions else (0, None, None, True)
        buses = (
            obs.add_act(action, issue_warn=False) if at == step and not is_refused else obs
        ).topo_vect.copy()
        is_out = (buses[layout.ends] < 0).reshape(2, -1).any(0) | (info["disc_lines"] >= 0)
        is_out |= obs.time_next_maintenance == 1
        if info["opponent_attack_line"] is not None:
            is_out |= info["opponent_attack_line"]
        buses[layout.ends[np.tile(is_out, 2)]] = -1
        outages = [
            self._outages[line]
            if line in self._outages and info["disc_lines"][line] < 0
            else self._outage(step, line, info)
            for line in np.flatnonzero(is_out).tolist()
        ]
        is_dispatch = is_dispatch_failure(info)
        if is_dispatch:  # no power flow was run, so nothing went out on this step
            outages = [*self._outages.values()]
        island = [] if is_dispatch else _cut_off(layout, buses)
        return {
            "step": step,
            "time": f"{obs.get_time_stamp() + timedelta(minutes=float(obs.delta_time)):%a %d %b %H:%M}",
            "end": "dispatch" if is_dispatch else "island" if island else "divergence",
            "island": island,
            "error": shorten(str(info["exception"][-1]), 240, placeholder=" …"),
            "outages": sorted(outages, key=lambda o: (o["step"], o["cause"] == "overload", o["wave"])),
            "actions": [
                {"step": at, "action": describe(layout, before, action), "refused": is_refused}
                for at, before, action, is_refused in self._actions
            ],
            "grid": {
                "percent": np.round(100 * self._rho).astype(int).tolist(),
                "out": np.flatnonzero(~self._line_status).tolist(),
                "split": split_substations(layout, obs),
            },
        }

    def _outage(self, step: int, line: int, info: Info) -> dict[str, Any]:
        attacked, wave = info["opponent_attack_line"], int(info["disc_lines"][line])
        if wave >= 0:
            cause = "overload"
        elif self._obs.time_next_maintenance[line] in (0, 1):
            cause = "maintenance"
        elif attacked is not None and attacked[line]:
            cause = "attack"
        else:
            is_own = self._actions and self._actions[-1][0] == step and _opens(self._actions[-1][2], line)
            cause = "agent" if is_own else "hazard"
        percent = round(100 * float(self._rho[line]))  # a step before
        return {"line": line, "step": step, "cause": cause, "wave": max(wave, 0), "percent": percent}


def describe(layout: Layout, obs: BaseObservation, action: BaseAction) -> str:
    """Any action in a few words, by what it asks of the grid in `obs`."""
    if action.is_ambiguous()[0]:
        return "an ambiguous action"
    after = obs.add_act(action, issue_warn=False)
    words = [
        f"{'reconnect' if after.line_status[line] else 'open'} L{line}"
        for line in np.flatnonzero(after.line_status != obs.line_status)
    ]
    is_moved = (after.topo_vect != obs.topo_vect) & (after.topo_vect > 0) & (obs.topo_vect > 0)
    for substation in np.unique(layout.substation[is_moved]):
        at = layout.elements(substation)
        apart = [label for label, bus in zip(layout.labels[at], after.topo_vect[at], strict=True) if bus > 1]
        words.append(
            f"split substation {substation}, bus 2: {' '.join(apart)}"
            if apart
            else f"merge substation {substation}"
        )
    amounts = {
        "redispatch": [f"G{g} {mw:+.1f} MW" for g, mw in enumerate(action.redispatch) if abs(mw) >= 0.05],
        "limit": [f"G{g} to {share:.0%}" for g, share in enumerate(action.curtail) if share >= 0],
        "charge": [f"S{s} {mw:+.1f} MW" for s, mw in enumerate(action.storage_p) if abs(mw) >= 0.05],
        "alarm for": [str(action.alarms_area_names[zone]) for zone in np.flatnonzero(action.raise_alarm)],
        "alert on": [f"L{action.alertable_line_ids[at]}" for at in np.flatnonzero(action.raise_alert)],
    }
    words += [f"{verb} {', '.join(items)}" for verb, items in amounts.items() if items]
    return "; ".join(words) or "an action that changes next to nothing"


def _opens(action: BaseAction, line: int) -> bool:
    is_set = min(action.line_set_status[line], action.line_or_set_bus[line], action.line_ex_set_bus[line]) < 0
    return bool(is_set or action.line_change_status[line])


def _cut_off(layout: Layout, buses: Ints) -> list[int]:
    """The substations with a bus in use that no line joins to the largest part of the grid."""
    nodes = layout.substation * buses.max() + buses - 1
    origins, fars = layout.ends.reshape(2, -1)
    closed = buses[origins] > 0
    size = layout.n_substations * buses.max()
    links = coo_array((np.ones(closed.sum()), (nodes[origins[closed]], nodes[fars[closed]])), (size, size))
    parts = connected_components(links, directed=False)[1][nodes[buses > 0]]
    return sorted(set(layout.substation[buses > 0][parts != np.bincount(parts).argmax()].tolist()))


def is_refused(info: Info) -> bool:
    """A redispatch beyond a generator's range voids the whole action, and is not reported as illegal."""
    is_out_of_range = info["failed_redispatching"] and not is_dispatch_failure(info)
    return bool(info["is_illegal"] or info["is_ambiguous"] or info["is_illegal_reco"] or is_out_of_range)
