"""Each method is the same search with one thing changed, so all get the same budget and seeds."""

from pathlib import Path
from typing import Any

from tercet_evolve.config import Method, SearchConfig, SearchOptions, StudyConfig

TITLES: dict[str, str] = {
    "manual": "Baseline",
    "evom": "EVOM",
    "random": "LLM random search",
    "mutate": "No LLM (mutator)",
    "rich": "EVOM, rich feedback",
    "mles": "MLES",
    "paper": "EVOM, as in the paper",
    "tuned": "Tuned by Optuna",
    "plain": "The paper's plain design",
}


def search_config(study: StudyConfig, method: Method, seed: int, out: Path) -> SearchConfig:
    changes: dict[Method, dict[str, Any]] = {
        "evom": {},
        "random": {"population": study.budget.candidates},  # one generation: nothing is ever a parent
        "mutate": {"designer": "mutate", "model": None},
        "rich": {"feedback": "rich"},
        "mles": {"evolves": "policy"},
        "paper": {"strategy": "paper"},
        "tuned": {"designer": "optuna", "model": None, "strategy": "tercet"},
        "plain": {"designer": "mutate", "model": None, "baseline": "plain", "candidates": 1, "rungs": 1},
    }
    shared = study.model_dump(include={"env", *SearchOptions.model_fields})
    shared |= {"designer": "llm", "seed": seed, "explain": study.explain or 0, "out": out}
    if method == "plain":  # its one rung must not shorten its proof
        shared["final_steps"] = study.final_steps or study.budget.steps * study.budget.rungs
    return SearchConfig.model_validate(shared | changes[method])
