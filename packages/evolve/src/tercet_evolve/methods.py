"""Each method is the same search with one thing changed, so all get the same budget and seeds."""

from pathlib import Path
from typing import Any

from tercet_evolve.config import Method, SearchConfig, SearchOptions, StudyConfig

TITLES: dict[str, str] = {
    "manual": "Manual design",
    "evom": "EVOM",
    "random": "LLM random search",
    "mutate": "No LLM (mutator)",
    "rich": "EVOM, rich feedback",
    "mles": "MLES",
}


def search_config(study: StudyConfig, method: Method, out: Path) -> SearchConfig:
    changes: dict[Method, dict[str, Any]] = {
        "evom": {},
        "random": {"population": study.budget.candidates},  # one generation: nothing is ever a parent
        "mutate": {"designer": "mutate", "model": None},
        "rich": {"feedback": "rich"},
        "mles": {"evolves": "policy"},
    }
    shared = study.model_dump(include={"env", *SearchOptions.model_fields})
    return SearchConfig.model_validate(shared | {"designer": "llm", "out": out} | changes[method])
