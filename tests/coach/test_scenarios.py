import bz2
import shutil
from dataclasses import replace

import pytest

from tercet_coach import TrainConfig
from tercet_coach.grid.environment import BUNDLED, open_grid
from tercet_coach.grid.scenarios import has_random_maintenance, scenario_names
from tercet_coach.train.split import open_split
from tercet_core import InputError

SMALL = "l2rpn_case14_sandbox"
WHOLE = BUNDLED / SMALL / "chronics/0000"  # 576 rows


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenarios")
    for name in ("a", "b"):
        shutil.copytree(WHOLE, folder / name)
    with open_grid(SMALL, folder) as grid:
        yield grid


@pytest.fixture
def rewritten(opened):
    """Enters the scenario b, after a change to the lines of one series."""

    def enter(series, change):
        lines = bz2.decompress((WHOLE / f"{series}.csv.bz2").read_bytes()).decode().splitlines()
        (opened.folder / f"b/{series}.csv").write_bytes("\n".join(change(lines)).encode())
        return opened.reset("b", 0)

    yield enter
    for path in opened.folder.glob("b/*.csv"):
        path.unlink()


@pytest.mark.parametrize(
    ("series", "change", "message"),
    [
        ("prod_p", lambda lines: lines[:6], "prod_p ends after 5 steps, and load_p has 576"),
        ("load_q_forecasted", lambda lines: lines[:6], "load_q_forecasted ends after 5 steps"),
        ("load_p", lambda lines: [line.rpartition(";")[0] for line in lines], "10 columns for 11 loads"),
        ("load_p", lambda lines: lines[:1], "load_p.csv: has no rows"),
        ("load_p", lambda lines: [*lines[:3], ";1" * 10, *lines[4:]], "row 4, column load_1_0: is empty"),
        ("load_p", lambda lines: [lines[0], "22,5" + ";1" * 10], "row 2, column load_1_0: holds '22,5'"),
        ("load_p", lambda lines: [line.replace(";", ",") for line in lines], "separated by ';'"),
        ("load_p", lambda lines: [lines[0], *(f"{line};" for line in lines[1:])], "more cells than its"),
    ],
)
def test_a_series_with_a_gap_is_refused_where_grid2op_would_play_on(rewritten, series, change, message):
    with pytest.raises(InputError, match=message):
        rewritten(series, change)


def test_a_series_saved_by_a_spreadsheet_plays_as_the_original(opened, rewritten):
    clean = opened.reset("a", 0)
    obs = rewritten("prod_p", lambda lines: [f"{line}\r" for line in [*lines, ";;;;;", "", "", ""]])
    assert (obs.max_step, obs.gen_p.tolist()) == (575, clean.gen_p.tolist())


def test_a_compressed_series_that_is_cut_short_is_named(tmp_path):
    path = shutil.copytree(WHOLE, tmp_path / "a") / "prod_p.csv.bz2"
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match=r"prod_p\.csv\.bz2: cannot be read"), open_grid(SMALL, tmp_path):
        pass


@pytest.mark.parametrize("series", ["load_p", "prod_p", "load_q_forecasted"])
def test_a_scenario_that_lacks_a_series_is_refused_wherever_it_stands(tmp_path, series):
    shutil.copytree(WHOLE, tmp_path / "a")
    shutil.copytree(WHOLE, tmp_path / "b", ignore=shutil.ignore_patterns(f"{series}.csv*"))
    with pytest.raises(InputError, match=f"b: has no {series}.csv"):
        scenario_names(tmp_path)


def test_random_maintenance_is_not_lost_behind_a_scenario_without_it(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/maintenance_meta.json").touch()
    with pytest.raises(InputError, match=r"b has a maintenance_meta\.json, and a has none"):
        has_random_maintenance(tmp_path, ("a", "b"))


@pytest.mark.parametrize("name", ["config.py", "grid.json"])
def test_a_damaged_environment_is_blamed_and_not_its_scenario(tmp_path, name):
    home = shutil.copytree(BUNDLED / SMALL, tmp_path / "mine")
    (home / name).write_text("{")
    with pytest.raises(InputError, match=f"^{home / name}"), open_grid(str(home)):
        pass


def test_a_name_with_brackets_matches_itself(opened):
    grid = replace(opened, scenarios=("day 1", "day [1]", "night"))
    assert grid.matching(["n*", "day [1]"]) == ["day [1]", "night"]


def test_a_copy_of_a_training_scenario_does_not_count_as_held_out(opened, caplog):
    with open_split(TrainConfig(env=SMALL, scenarios=opened.folder, hold_out=["b"])) as split:
        assert (split.evaluation.scenarios, split.is_held_out) == (["b"], False)
    assert "b: has the series of the training scenario a" in caplog.text
