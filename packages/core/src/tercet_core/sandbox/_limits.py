"""What a script may use, and how its run ended."""

import math
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from tercet_core.errors import InputError

MB = 2**20


@dataclass(frozen=True)
class Limits:
    seconds: float = 120  # wall time, Python's start-up included
    memory_mb: float = 4096  # address space
    threads: int = 64
    printed_mb: float = 1
    disk_mb: float = 256
    files: int = 1000
    result_mb: float = 16

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 < value < math.inf:
                raise InputError(f"Sandbox limit {name}: must be a finite number above 0, not {value}.")


class Failure(StrEnum):
    TIME_LIMIT = "time limit"
    MEMORY_LIMIT = "memory limit"
    OUTPUT_LIMIT = "output limit"
    PROCESS_LIMIT = "process limit"
    NETWORK = "network"
    FILE_ACCESS = "file access"
    CRASH = "crash"
    NO_RESULT = "no result"
    BAD_RESULT = "bad result"


@dataclass(frozen=True)
class ScriptRun:
    failure: Failure | None
    detail: str  # one sentence for a person
    output: str  # the end of stdout and stderr, without this machine's paths
    result: Any  # the result file's JSON; None after any failure
    seconds: float


class ScriptError(Exception):
    """Carries a failure from where it is found to the ScriptRun."""

    def __init__(self, failure: Failure, detail: str) -> None:
        super().__init__(detail)
        self.failure = failure
