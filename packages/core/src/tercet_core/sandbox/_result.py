"""Read a result file that an untrusted script left: plain, finite, bounded JSON or nothing."""

import json
import math
import stat
from pathlib import Path
from typing import Any

from tercet_core.sandbox._limits import MB, Failure, ScriptError

MAX_DEPTH = 32


def read_result(path: Path, max_mb: float) -> Any:
    """The file's value. The script must have ended, so that the file cannot change under the checks."""
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a regular file")
        if status.st_size > max_mb * MB:
            raise ValueError(f"it is larger than {max_mb:g} MB")
        return _parse(path.read_bytes().decode())
    except FileNotFoundError:
        raise ScriptError(Failure.NO_RESULT, f"The script ended without writing {path.name}.") from None
    except OSError as error:
        reason = error.strerror
    except RecursionError:
        reason = f"it is nested more than {MAX_DEPTH} deep"
    except ValueError as error:
        reason = str(error)
    raise ScriptError(Failure.BAD_RESULT, f"{path.name} is not usable JSON: {reason}.")


def _parse(text: str) -> Any:
    value = json.loads(
        text, parse_constant=_finite, parse_float=_finite, parse_int=lambda n: int(n) if _finite(n) else 0
    )
    _check(value, depth=0)
    return value


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number:.20} is not a finite number")
    return value


def _check(value: Any, depth: int) -> None:
    if isinstance(value, str):
        value.encode()  # half a surrogate pair would break whatever writes it out later
    elif isinstance(value, list | dict):
        if depth == MAX_DEPTH:
            raise RecursionError
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, depth + 1)
