"""The two episodes that a score is measured against. They depend on no agent, so runs share them."""

import hashlib
import json
import logging
import os
from contextlib import closing
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path

import numpy as np
from grid2op.Agent import BaseAgent, DoNothingAgent, RecoPowerlineAgent
from platformdirs import user_cache_path
from pydantic import TypeAdapter

from tercet_coach.evaluate.blackout import is_blackout
from tercet_coach.evaluate.score import Challenge, Meter, Reference
from tercet_coach.grid.environment import Grid
from tercet_core.files import write_whole

logger = logging.getLogger("tercet.coach")

FORMAT = 1  # part of each file's name, so another format is never read


def reference_for(
    grid: Grid, challenge: Challenge, scenario: str, seed: int, max_steps: int | None
) -> Reference:
    cache = Path(os.environ.get("TERCET_CACHE") or user_cache_path("tercet"))
    path = cache / "references" / f"{_key(grid, scenario, seed, max_steps)}.json"
    try:
        return TypeAdapter(Reference).validate_json(path.read_bytes())
    except (OSError, ValueError):  # not there yet, or damaged
        reference = _measure(grid, challenge, scenario, seed, max_steps)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, json.dumps({"format": FORMAT, **asdict(reference)}))
    except OSError as error:
        logger.warning("%s: cannot keep the score's reference episodes (%s).", path.parent, error.strerror)
    return reference


def _key(grid: Grid, scenario: str, seed: int, max_steps: int | None) -> str:
    """Of the files' contents, so that a copy is recognised and an edit is noticed."""
    versions = [metadata.version(name) for name in ("grid2op", "lightsim2grid")]
    reader = grid.env.chronics_handler.kwargs.get("gridvalueClass")
    digest = hashlib.sha256(repr((FORMAT, versions, reader, seed, max_steps)).encode())
    for folder in (Path(grid.env.get_path_env()), grid.folder / scenario):
        for file in sorted(filter(Path.is_file, folder.iterdir())):
            digest.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def _measure(grid: Grid, challenge: Challenge, scenario: str, seed: int, max_steps: int | None) -> Reference:
    def run(grid: Grid, agent: BaseAgent) -> tuple[Meter, list[float]]:
        obs, loads = grid.reset(scenario, seed), []
        meter, is_last = Meter(grid.env, replace(challenge, parts={})), False
        while not is_last:
            obs, _, done, _ = grid.env.step(action := agent.act(obs, 0.0))
            loads.append(float(obs.load_p.sum()))
            is_last = done or len(loads) == max_steps
            meter.read(action, is_blackout(obs, done), is_last)
        return meter, loads

    grid.reset(scenario, seed)  # after a blackout, an environment cannot be copied
    with closing(grid.env.copy()) as env:
        parameters = env.parameters
        parameters.NO_OVERFLOW_DISCONNECTION = True
        env.change_parameters(parameters)
        env.change_forecast_parameters(parameters)
        safe, loads = run(replace(grid, env=env), RecoPowerlineAgent(env.action_space))
    idle, _ = run(grid, DoNothingAgent(grid.env.action_space))
    # Each step's MW at the dearest generator's price for a MWh: grid2op does not scale it to five minutes.
    unserved = np.cumsum(loads[::-1])[::-1] * float(grid.env.gen_cost_per_MW.max())
    do_nothing = float(idle.costs.sum()) + float(unserved[idle.played :][:1].sum())
    return Reference(unserved.tolist(), do_nothing, float(safe.costs.sum()))
