"""A researcher's own environment: named parts, images, several choices, logs and a video."""

import runpy
import struct

import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image
from tensorboardX.proto.event_pb2 import Event

from tercet_evolve import SearchConfig, TrainConfig, run
from tercet_evolve.designer.brief import Brief
from tercet_evolve.designer.design import default_baseline
from tercet_evolve.designer.model import ModelDesigner
from tercet_evolve.environment.making import inspect_task, make

pytestmark = pytest.mark.usefixtures("blank_charts")


@pytest.fixture(scope="module", params=["Panel", "Switches"])
def trained(request, tmp_path_factory):
    out = tmp_path_factory.mktemp("train")
    return run(TrainConfig(env=f"evolve_toys:{request.param}", steps=6000, tensorboard=True, out=out))


def test_it_learns_from_an_image_and_a_dict_and_plays_in_the_environments_own_spaces(trained):
    policy = runpy.run_path(str(trained.path / "best.py"))["load_policy"]()
    env, total = make(trained.record.config["env"], trained.path), 0
    observation, _ = env.reset(seed=5)
    for _ in range(10):
        observation, reward, *_ = env.step(policy.predict(observation))
        total += reward
    assert total >= 9  # by chance, 5 or less
    assert "Conv2d" in (trained.path / "best.py").read_text()


def test_tensorboard_has_the_curve_and_the_statistics(trained, read):
    [path] = trained.path.glob("tensorboard/events.*")
    data, logged = path.read_bytes(), {}
    while data:  # a record is its length, a checksum, the event, and another checksum
        (length,) = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        for value in event.summary.value:
            logged.setdefault(value.tag, []).append((event.step, value.simple_value))
    assert logged["evaluation/return"] == [
        (6000, pytest.approx(read(trained.path / "result.json")["return"]))
    ]
    assert len(logged["training/entropy"]) == len(logged["training/return"]) > 5
    assert logged["training/return"][0][1] < 6 < logged["training/return"][-1][1]


def test_the_video_shows_one_episode_and_is_in_the_report(trained):
    with Image.open(trained.path / "best.webp") as video:
        assert (video.size, video.n_frames) == ((18, 16), 10)
    assert "data:image/webp" in (trained.path / "report.html").read_text()


def test_an_environment_that_fails_to_render_costs_only_the_video(tmp_path, caplog):
    folder = run(TrainConfig(env="evolve_toys:Blind", steps=32, episodes=1, out=tmp_path))
    assert (folder.record.status, (tmp_path / "best.webp").exists()) == ("done", False)
    assert "There is no video. The environment raised RuntimeError: no screen" in caplog.text


def test_a_model_is_told_the_names_the_shapes_and_the_choices(tmp_path):
    task = inspect_task("evolve_toys:Panel", tmp_path, 10)
    config = SearchConfig(env=task.name, model="openai/unused")
    question = ModelDesigner(config, default_baseline(task), task, "", replies=None)._question(
        Brief(1, "initialise", (), ())
    )
    for words in ("`camera` [16, 18, 3] (an image)", "`gear` [3]", "2 choices", "from 0: 3, 2.", "`shapes`"):
        assert words in question


@pytest.mark.parametrize(
    ("high", "shape", "is_image"),
    [(255, (84, 84, 4), True), (255, (16, 16), True), (1, (20, 20), False), (255, (7, 7, 3), False)],
)
def test_a_board_of_small_numbers_is_no_image(toy_task, high, shape, is_image):
    assert toy_task(spaces.Box(0, high, shape, np.uint8)).is_pixel.all() == is_image
