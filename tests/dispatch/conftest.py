import shutil
from pathlib import Path

import pytest

from tercet_core.cli import main
from tercet_dispatch.case import Case, load_case
from tercet_dispatch.solve import Explanation, solve
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.verify import check, replay

DATASETS = Path(__file__).parents[2] / "datasets"


@pytest.fixture(scope="session")
def datasets():
    return DATASETS


@pytest.fixture(scope="session")
def valley():
    return load_case("valley")


@pytest.fixture(scope="session")
def harbour():
    """Seven named buses and hourly steps, so it solves in milliseconds."""
    return load_case(DATASETS / "requests" / "harbour")


@pytest.fixture
def edited(tmp_path):
    """A copy of a case in which each `file=(old, new)` has been replaced, or `file=None` removed."""

    def edit(source="cases/valley", **changes):
        folder = shutil.copytree(DATASETS / source, tmp_path / "case", dirs_exist_ok=True)
        for stem, change in changes.items():
            path = next(folder.glob(f"{stem}.*"))
            text = path.read_text()
            if change is None:
                path.unlink()
                continue
            changed = change(text) if callable(change) else text.replace(*change, 1)
            assert changed != text
            path.write_bytes(changed if isinstance(changed, bytes) else changed.encode())
        return folder

    return edit


@pytest.fixture
def tercet(capsys, tmp_path, monkeypatch, one_parser):
    """Run the command in an empty folder, and return its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def site(tmp_path):
    """A 100 kW load on a line with next to no losses, so that optima follow from arithmetic.

    Devices are dicts of columns. `profiles` are by hour, and set how many there are.
    """

    def make(*devices, settings="", times=None, **profiles):
        steps = len(times or next(iter(profiles.values()), range(24)))
        times = times or [f"day {t // 24 + 1} {t % 24:02}:00" for t in range(steps)]
        columns = {"time": times, "load": [1] * steps, "pv": [0] * steps, "price": [0.1] * steps} | profiles
        rows = [{"name": device["type"] + "1", "bus": "1"} | device for device in devices]
        header = list(dict.fromkeys(["name", "type", "bus", *(column for row in rows for column in row)]))
        tables = {
            "buses": [("bus", "p_kw", "q_kvar"), (0, 0, 0), (1, 100, 0)],
            "lines": [("from_bus", "to_bus", "r_ohm", "x_ohm"), (0, 1, 0.01, 0.01)],
            "devices": [header, *([row.get(column, "") for column in header] for row in rows)],
            "profiles": [list(columns), *zip(*columns.values(), strict=True)],
        }
        (folder := tmp_path / "site").mkdir(exist_ok=True)
        for name, table in tables.items():
            (folder / f"{name}.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in table))
        head = 'format = 3\nname = "site"\nbase_kv = 20\nslack_bus = "0"\nslack_voltage = 1.0\n'
        (folder / "case.toml").write_text(head + settings)
        return load_case(folder)

    return make


@pytest.fixture(scope="session")
def planned():
    """The checked operation under a spec, which minimises cost by default; or else the explanation."""

    def plan(case, **spec):
        case = case if isinstance(case, Case) else load_case(case)
        problem = pose(case, parse_spec({"objective": "cost"} | spec))
        if isinstance(solution := solve(problem), Explanation):
            return solution
        operation = solution.by_owner or replay(problem, solution.schedule)
        assert check(operation).passed
        return operation

    return plan


@pytest.fixture(autouse=True)
def _rendering(request):
    if not request.node.get_closest_marker("renders_charts"):
        request.getfixturevalue("blank_charts")


@pytest.fixture
def no_charts(monkeypatch):
    """Drawing takes most of a run's time."""
    monkeypatch.setattr("tercet_dispatch.report.page.time_charts", lambda *_: [])
    monkeypatch.setattr("tercet_dispatch.report.page.feeder_map", lambda *_: "")
    monkeypatch.setattr("tercet_dispatch.report.page.voltage_profiles", lambda *_: [])
