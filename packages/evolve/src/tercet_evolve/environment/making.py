"""From a name to a checked Gymnasium environment."""

import importlib
import inspect
import math
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tercet_core.errors import InputError, suggest
from tercet_evolve.environment.parts import action_part, parts_of
from tercet_evolve.environment.steps import BadStepError, not_finite, one_number
from tercet_evolve.environment.task import UNBOUNDED, Task

Env = gymnasium.Env[Any, Any]
PICTURES = "rgb_array"  # a render mode
MAX_NUMBERS, MAX_PIXELS = 4096, 84 * 84 * 4  # in an observation


def make(name: str, folder: Path, **options: str) -> Env:
    """A registered id, `module:id`, `module:factory` or `file.py:factory`. Files lie in `folder`.

    A factory gets those of the `options` that it has parameters for.
    """
    _silence_mujoco()
    try:
        with warnings.catch_warnings(record=True):  # Gymnasium calls every v4 task out of date
            env = _from_module(name, folder, options) if ":" in name else _registered(name, options)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name}: could not be made. {locate(error)}") from None
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{name}: returned {type(env).__name__}, not one gymnasium.Env.")
    return env


def inspect_task(name: str, folder: Path, horizon: int | None) -> Task:
    """Make the environment, check its spaces and take one step, before any work depends on it."""
    with closing(make(name, folder)) as env:
        obs_dim = _observation_size(name, env.observation_space)
        horizon = min(filter(None, (horizon, *_time_limits(env))), default=0)
        actions, low, high = env.action_space, [], []
        if not (action := action_part(actions)):
            raise InputError(
                f"{name}: has the action space {actions}. "
                "Use a Box of floats, Discrete, MultiDiscrete or MultiBinary."
            )
        if isinstance(actions, spaces.Box):
            low, high = (
                np.clip(bound.astype(float).ravel(), -UNBOUNDED, UNBOUNDED).tolist()
                for bound in (actions.low, actions.high)
            )
        _try_one_step(name, env, obs_dim)
    return Task(name, parts_of(env.observation_space), action, low, high, horizon, _fps(name, folder, env))


def summarise(name: str, folder: Path) -> str:
    """The environment's own account of itself: its docstring, without what concerns only its callers."""
    with closing(make(name, folder)) as env:
        text = inspect.cleandoc(type(env.unwrapped).__doc__ or "")
    text = re.split(r"^#+ (?:Arguments|Version History|Vectorized)", text, flags=re.MULTILINE)[0]
    return re.sub(r"-{4,}", "---", re.sub(r" {2,}", " ", text)).strip()[:4000]


def own_code(name: str, folder: Path) -> tuple[str, Path | None]:
    """The file or package that holds an environment which is not installed, and the name to use beside it."""
    if ":" not in name:
        return name, None
    module, home = _module_of(name, folder)
    top = home / module.partition(".")[0]
    found = [path for path in (top, top.with_suffix(".py")) if path.exists()]
    return f"{module}:{name.rpartition(':')[2]}", next(iter(found), None)


def locate(error: BaseException) -> str:
    """The error and its last line in the user's own code. No folder is named, since it may go in a prompt."""
    libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]), "<")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(libraries)]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def _registered(name: str, options: dict[str, Any]) -> Env:
    try:
        return gymnasium.make(name, disable_env_checker=True, **options)
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv):
        raise InputError(
            f"{name}: no such Gymnasium environment. {suggest(name, gymnasium.registry)} "
            "For your own, give module:factory."
        ) from None


def _from_module(name: str, folder: Path, options: dict[str, Any]) -> Any:
    module_name, home = _module_of(name, folder)
    if str(home) not in sys.path:
        sys.path.append(str(home))
    module, attribute = importlib.import_module(module_name), name.rpartition(":")[2]
    if hasattr(module, attribute):
        factory = getattr(module, attribute)
        return factory(
            **{key: options[key] for key in options if key in inspect.signature(factory).parameters}
        )
    if attribute in gymnasium.registry:
        return _registered(attribute, options)
    origin = getattr(module, "__file__", None) or module_name
    raise InputError(f"{name}: {origin} has no factory {attribute!r}, and registers no such id.")


def _module_of(name: str, folder: Path) -> tuple[str, Path]:
    """The module to import, and the folder to look in."""
    module = name.rpartition(":")[0]
    if module.endswith(".py"):
        return Path(module).stem, (folder / module).resolve().parent
    return module, folder


def _time_limits(env: Env) -> Iterator[int]:
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            yield env._max_episode_steps
        env = env.env


def _fps(name: str, folder: Path, env: Env) -> float | None:
    """None unless it can be made to render pictures."""
    module = sys.modules.get(_module_of(name, folder)[0]) if ":" in name else None
    factory = getattr(module, name.rpartition(":")[2], None)
    can_be_told = not factory or "render_mode" in inspect.signature(factory).parameters
    can_render = env.render_mode == PICTURES or (
        can_be_told and PICTURES in env.metadata.get("render_modes", ())
    )
    return float(env.metadata.get("render_fps") or 30) if can_render else None


def _observation_size(name: str, space: spaces.Space[Any]) -> int:
    try:
        size = spaces.flatdim(space)
    except (ValueError, NotImplementedError):
        size = 0
    if not size or isinstance(space, spaces.Text):
        raise InputError(f"{name}: has the observation space {space}, which is not a fixed list of numbers.")
    pixels = sum(math.prod(part["shape"]) for part in parts_of(space) if part["is_image"])
    if pixels > MAX_PIXELS:
        raise InputError(
            f"{name}: an observation's images hold {pixels:,} numbers, and the limit is 84×84×4. "
            "Wrap the environment in ResizeObservation or GrayscaleObservation."
        )
    if size - pixels > MAX_NUMBERS:
        raise InputError(
            f"{name}: an observation holds {size - pixels:,} numbers, and the limit is {MAX_NUMBERS:,}. "
            "A larger one must be an image: a Box of uint8 up to 255, with two or three dimensions."
        )
    return size


def _try_one_step(name: str, env: Env, obs_dim: int) -> None:
    try:
        env.action_space.seed(0)
        env.reset(seed=0)
        observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        flat = np.asarray(spaces.flatten(env.observation_space, observation), float)
    except Exception as error:
        raise InputError(
            f"{name}: reset(seed=0) and one step raised {locate(error)}. "
            "gymnasium.utils.env_checker.check_env can say more."
        ) from None
    if flat.size != obs_dim:
        raise InputError(f"{name}: an observation holds {flat.size} numbers, but its space says {obs_dim}.")
    try:
        one_number(terminated, "terminated")
        one_number(truncated, "truncated")
        if fault := not_finite(flat, one_number(reward, "a reward")):
            raise InputError(f"{name}: gave {fault} at step 1, after reset(seed=0).")
    except BadStepError as error:
        raise InputError(f"{name}: gave {error}.") from None


def _silence_mujoco() -> None:
    """By default MuJoCo prints its warnings and leaves MUJOCO_LOG.TXT in the working folder."""
    with suppress(ImportError):
        importlib.import_module("mujoco").set_mju_user_warning(lambda message: None)
