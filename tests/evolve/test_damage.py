"""Stored work that is damaged is done again, or named with the remedy."""

import json
import runpy
import shutil
import tarfile
from pathlib import Path

import pytest

from tercet_evolve import TrainConfig, run

RELEASED = Path(__file__).parents[1] / "released/0.1.0/evolve-train.tar.xz"


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-64] + bytes(64))


def interrupt(folder):
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | {"status": "interrupted"}))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    out = tmp_path_factory.mktemp("train")
    return run(TrainConfig(env="evolve_toys:ArrayReward", steps=32, episodes=1, out=out)).path


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "run")


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [("trials/*.safetensors", zero_the_end), ("trials/*.json", truncate), ("program.py", truncate)],
)
def test_a_damaged_trial_or_program_is_made_again(whole, copy, tercet, pattern, damage):
    damage(next(copy.glob(pattern)))
    interrupt(copy)
    assert tercet("resume run")[0] == 0
    for name in ("best.py", "best.safetensors"):
        assert (copy / name).read_bytes() == (whole / name).read_bytes()


def test_truncated_weights_of_a_released_run_are_trained_again(tmp_path, tercet):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(filter="data")
    truncate(weights := next(tmp_path.glob("evolve-train/trials/*.safetensors")))
    interrupt(tmp_path / "evolve-train")
    status, _, err = tercet("resume evolve-train")
    assert (status, f"{weights.name}: is missing or damaged" in err) == (0, True)
    assert runpy.run_path("evolve-train/best.py")["load_policy"]().act([0.0] * 4) in (0, 1)


def test_a_finished_runs_damaged_weights_are_named_and_written_again(whole, copy, tercet):
    truncate(copy / "best.safetensors")
    with pytest.raises(ValueError, match=r"damaged.*--redo"):
        runpy.run_path("run/best.py")["load_policy"]()
    status, _, err = tercet("resume run")
    assert (status, "run/best.safetensors: damaged" in err) == (2, True)
    assert tercet("resume run --redo")[0] == 0
    assert (copy / "best.safetensors").read_bytes() == (whole / "best.safetensors").read_bytes()


def test_a_trial_of_a_later_format_is_refused_and_kept(copy, tercet):
    (score := next(copy.glob("trials/*.json"))).write_text('{"format": 2}')
    status, _, err = tercet("resume run --redo")
    assert (status, "has format 2" in err, score.read_text()) == (2, True, '{"format": 2}')
