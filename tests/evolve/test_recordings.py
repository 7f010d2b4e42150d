import tomllib
from pathlib import Path

import pytest

from tercet_evolve import StudyConfig
from tercet_evolve.designer.brief import Brief
from tercet_evolve.designer.model import ModelDesigner
from tercet_evolve.designer.replies import Replies
from tercet_evolve.environment.making import inspect_task
from tercet_evolve.methods import search_config
from tercet_evolve.program.source import MANUAL
from tercet_llm import Client

RECORDED = Path(__file__).parents[2] / "datasets" / "evolve"


@pytest.mark.parametrize(
    ("name", "method"), [("halfcheetah", "evom"), ("halfcheetah", "mles"), ("ant", "evom"), ("ant", "mles")]
)
def test_the_published_studies_still_replay_their_first_programs(name, method, tmp_path, read):
    """A change to a prompt or to a PPO default would leave the recorded replies unreachable."""
    settings = tomllib.loads((RECORDED / f"{name}.toml").read_text())
    study = StudyConfig(**settings, model=f"replay/{RECORDED / name / 'calls.jsonl.gz'}")
    config = search_config(study, method, 0, tmp_path)
    replies = Replies(Client(config), tmp_path, concurrency=1)
    designer = ModelDesigner(config, MANUAL, inspect_task(config.env, Path(), None), config.about, replies)
    draft = designer.draft(Brief(1, "initialise", (), ()), ())
    assert draft.source == read(RECORDED / name / f"{method}.jsonl")[1]["source"]
