"""Screening beside `obs.simulate`: time for each move, and how near its top 20 comes to the best of all.

    python benchmarks/screening_speed.py [ENV] [--scenarios DIR] [--overloads 50] [--large 10] [--seed 0]

Simulating the 65,000 splits of the large substation takes minutes for one overload. So the exhaustive search
gives every split an AC power flow in LightSim2Grid directly, and passes its best few to `obs.simulate`.
"""

import argparse
import time
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from tercet_coach.grid.environment import open_grid
from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import WAIT, Move, arrangements, connected, free_substations
from tercet_coach.grid.overloads import OverloadFinder
from tercet_coach.grid.rules import Rules
from tercet_coach.grid.screening import Screen
from tercet_coach.grid.simulation import simulate

if TYPE_CHECKING:
    from grid2op.Observation import BaseObservation

TOP = 20
TOLERANCE = 0.02
LARGE = 14  # elements
CONFIRMED = 3


def ac_loadings(layout: Layout, obs: "BaseObservation", substation: int) -> np.ndarray:
    """The highest loading under each arrangement of a substation, infinite where the power flow fails."""
    obs.simulate(obs.action_helper({}))  # leaves the forecast in the simulator's grid
    backend = obs._obs_env.backend
    model, start = backend._grid.copy(), backend.V.copy()
    start[layout.n_substations : 2 * layout.n_substations] = start[: layout.n_substations]
    elements, buses = connected(layout, obs, substation), obs.topo_vect.astype(np.int32)
    changed = np.isin(np.arange(len(buses)), elements)
    loadings = []
    for apart in arrangements(layout, obs, substation):
        buses[elements] = 1 + apart
        model.update_topo(changed, buses)
        if model.ac_pf(start, 10, 1e-6).size:
            ka = np.concatenate([model.get_line_res1()[3], model.get_trafo_res1()[3]])
            loadings.append((1000 * ka / layout.limit_a).max())
        else:
            loadings.append(np.inf)
    return np.array(loadings)


def exhaustive(layout: Layout, obs: "BaseObservation", substations: list[int]) -> float:
    moves = [(np.inf, WAIT)]
    for substation in substations:
        loadings, rows = ac_loadings(layout, obs, substation), arrangements(layout, obs, substation)
        best = np.argsort(loadings)[:CONFIRMED]
        moves += [(loadings[row], Move.of(layout, obs, substation, rows[row])) for row in best]
    moves.sort(key=lambda entry: entry[0])
    return min(simulate(obs, move).loading for _, move in [*moves[:CONFIRMED], moves[-1], (0, WAIT)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", nargs="?", default="l2rpn_neurips_2020_track1")
    parser.add_argument("--scenarios", type=Path)
    parser.add_argument("--overloads", type=int, default=50)
    parser.add_argument("--large", type=int, default=10, help="overloads that include large substations")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    gaps: dict[bool, list[tuple[float, ...]]] = {True: [], False: []}
    screen_s, simulate_s, moves = [], [], []
    with open_grid(arguments.env, arguments.scenarios) as grid:
        layout, finder = grid.layout, OverloadFinder(grid, Rules(grid.layout), grid.scenarios)
        for number, (_, obs) in enumerate(finder.distinct(arguments.overloads, arguments.seed)):
            began = time.process_time()
            screen = Screen(layout, obs)
            shortlist = screen.shortlist(TOP)
            screen_s.append(time.process_time() - began)
            moves.append(screen.screened)
            is_whole = number < arguments.large
            if not is_whole:  # a cooldown keeps both searches from the large substations
                obs.time_before_cooldown_sub[np.diff(layout.first) >= LARGE] = 2
                shortlist = Screen(layout, obs).shortlist(TOP)
            began = time.process_time()
            loadings = [simulate(obs, move).loading for move in [WAIT, *(e.move for e in shortlist)]]
            simulate_s.append((time.process_time() - began) / len(loadings))
            best = exhaustive(layout, obs, free_substations(obs))
            gaps[is_whole].append(tuple(min(loadings[: top + 1]) - best for top in (1, 5, TOP)))

    each_s = sum(screen_s) / sum(moves)
    print("| method | moves | time for all | time for each |\n| --- | --- | --- | --- |")
    print(f"| screening | {fmean(moves):,.0f} | {fmean(screen_s) * 1e3:.0f} ms | {each_s * 1e6:.2f} µs |")
    whole_s = fmean(simulate_s) * fmean(moves)
    print(f"| `obs.simulate` | | {whole_s:.0f} s, extrapolated | {fmean(simulate_s) * 1e6:,.0f} µs |")
    print(f"\nScreening is {fmean(simulate_s) / each_s:,.0f} times faster for each move.\n")
    print(f"| search | overloads | within {TOLERANCE}: top 1 | top 5 | top {TOP} | largest gap, top {TOP} |")
    print("| --- | --- | --- | --- | --- | --- |")
    for is_whole, rows in gaps.items():
        if rows:
            title = "every substation" if is_whole else f"under {LARGE} elements"
            within = " | ".join(str(count) for count in (np.array(rows) <= TOLERANCE).sum(axis=0))
            print(f"| {title} | {len(rows)} | {within} | {max(row[-1] for row in rows):.3f} |")


if __name__ == "__main__":
    main()
