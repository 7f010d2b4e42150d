"""Time cases on OpenDSS networks, beside distopf, and beside OpenDSS playing the finished schedule.

Give case folders whose `network` is a `.dss` file. Tercet's time is that of reading the case, planning at
least cost, and the replay in OpenDSS. Seconds are by the clock, since the engine has a process of its own.
Each contender starts in a fresh process, with its imports off the clock. Memory needs Linux.
"""

import argparse
import cProfile
import logging
import multiprocessing
import pstats
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
from dispatch_speed import print_heading, spread

from tercet_dispatch.case import DATA, Case, load_case
from tercet_dispatch.report.opendss import schedule_dss
from tercet_dispatch.solve import Solution, solve
from tercet_dispatch.spec import Spec, pose
from tercet_dispatch.verify import Operation, uncontrolled

TIMES = 10
POWER_FLOWS = {
    ("flow.py", "solved"),
    ("linearisation.py", "slopes"),
    ("opendss.py", "play"),
    ("reading.py", "read_opendss"),
}


def as_given(case: Case) -> Case:
    return case


def finer(case: Case) -> Case:
    """The same day in ten times the steps, along straight lines between the forecasts."""
    minutes = case.step_minutes // TIMES
    starts = case.starts[0] + minutes * np.arange(TIMES * len(case.starts))
    profiles: Any = {name: np.interp(starts, case.starts, values) for name, values in case.profiles.items()}
    return replace(case, starts=tuple(starts.tolist()), step_minutes=minutes, profiles=profiles)


def divided(case: Case) -> Case:
    """Each device as ten of a tenth its size, of which nine go to seeded buses about as far out."""
    assert case.phased
    draw, devices = np.random.default_rng(0), []
    for device in case.devices:
        sizes = {
            k: v / TIMES for k in ("p_max_kw", "q_max_kvar", "capacity_kwh") if (v := getattr(device, k, 0))
        }
        is_single = len(case.buses_called(device.bus)) == 1
        places = [bus for bus in case.phased.triples if case.kv(bus) == case.kv(device.bus)]
        far = sorted(
            places, key=lambda bus: abs(case.distance_km[bus] - case.distance_km[device.bus.split(".")[0]])
        )
        buses = [
            device.bus,
            *(bus + device.bus[-2:] * is_single for bus in draw.choice(far[: 3 * TIMES], TIMES - 1)),
        ]
        devices += [
            device.model_copy(update=sizes | {"name": f"{device.name}_{n}", "bus": bus})
            for n, bus in enumerate(buses)
        ]
    return replace(case, devices=tuple(devices))


def planned(folder: Path | str, variant: Callable[[Case], Case] = as_given) -> Operation:
    solution = solve(uncontrolled(pose(variant(load_case(folder)), Spec(objective="cost"))).problem)
    if not isinstance(solution, Solution) or not solution.by_owner:
        raise RuntimeError("no schedule")
    return solution.by_owner


def tercet(
    folder: Path, variant: Callable[[Case], Case], repeats: int
) -> tuple[list[float], float, float, str]:
    """Seconds, the cost, the peak megabytes of this process and the engine's, and the schedule's script."""
    logging.disable(logging.WARNING)
    planned("hillside")
    seconds = []
    for _ in range(repeats):
        time.sleep(2)  # the engine reads its script again after each replay
        started, operation = time.perf_counter(), planned(folder, variant)
        seconds.append(time.perf_counter() - started)
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    peaks = (
        Path(f"/proc/{each.pid}/status").read_text().partition("VmHWM:")[2].split() for each in processes
    )
    return (
        seconds,
        operation.objective,
        sum(int(peak[0]) for peak in peaks if peak) / 1024,
        schedule_dss(operation),
    )


def share_of_power_flows(folder: Path) -> float:
    """Of a profiled run: ours with their slopes, and the engine's reading and replay."""
    logging.disable(logging.WARNING)
    planned("hillside")
    (profile := cProfile.Profile()).runcall(planned, folder)
    stats: Any = pstats.Stats(profile)
    spent = (
        times[3] for (file, _, name), times in stats.stats.items() if (Path(file).name, name) in POWER_FLOWS
    )
    return float(sum(spent) / stats.total_tt)


def opendss(script: str, repeats: int) -> list[float]:
    """It compiles the feeder and solves each step, and reads no result."""
    from opendssdirect import dss

    dss.Basic.AllowEditor(False)
    seconds = []
    with TemporaryDirectory() as scratch:
        (file := Path(scratch, "schedule.dss")).write_text(script)
        for _ in range(repeats):
            dss.Basic.DataPath(scratch)
            started = time.perf_counter()
            dss.Text.Command(f'Redirect "{file}"')
            seconds.append(time.perf_counter() - started)
    return seconds


def distopf(folder: Path) -> tuple[float, float]:
    from distopf_day import least_cost

    logging.disable(logging.WARNING)
    case, started = load_case(folder), time.perf_counter()
    assert case.owner
    return least_cost(case, case.owner.network.path), time.perf_counter() - started


def apart(work: Callable[..., Any], *arguments: Any, limit_s: float | None = None) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(work, arguments).get(limit_s)


def beside_distopf(folder: Path, ours: float, limit_s: float) -> str:
    try:
        cost, seconds = apart(distopf, folder, limit_s=limit_s)
    except multiprocessing.TimeoutError:
        return f"not done in {limit_s:g}"
    except Exception as error:
        return f"fails: {error!r:.80}"
    return f"{seconds:.1f} ({seconds / ours:.0f} times Tercet; its model's cost is {cost:,.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, default=[DATA / "cases" / "hillside"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--distopf-seconds", type=float, default=300, help="its time limit")
    arguments = parser.parse_args()

    print_heading(
        "case", "cost", "Tercet, s", "MB", "in power flows", "OpenDSS playing the day, s", "distopf, once, s"
    )
    for folder in arguments.cases:
        seconds, cost, megabytes, script = apart(tercet, folder, as_given, arguments.repeats)
        played = apart(opendss, script, arguments.repeats)
        cells = (
            f"{cost:,.2f} | {spread(seconds)} | {megabytes:,.0f} | {apart(share_of_power_flows, folder):.0%}",
            f"{spread(played)} (Tercet takes {median(seconds) / median(played):.0f} times that)",
            beside_distopf(folder, median(seconds), arguments.distopf_seconds),
        )
        print(f"| {folder.name} | {' | '.join(cells)} |", flush=True)

    print_heading("case", "ten times the steps, s", "MB", "ten times the devices, s", "MB")
    for folder in arguments.cases:
        runs = [apart(tercet, folder, variant, 1) for variant in (finer, divided)]
        print(
            f"| {folder.name} | {' | '.join(f'{s[0]:.1f} | {mb:,.0f}' for s, _, mb, _ in runs)} |", flush=True
        )


if __name__ == "__main__":
    main()
