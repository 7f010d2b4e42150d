"""Read a result file that an untrusted script left: plain, finite, bounded JSON or nothing."""

import stat
import sys
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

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
        _check(value := from_json(path.read_bytes()), depth=0)
        return value
    except FileNotFoundError:
        raise ScriptError(Failure.NO_RESULT, f"The script ended without writing {path.name}.") from None
    except OSError as error:
        reason = error.strerror
    except ValueError as error:
        reason = str(error)
    raise ScriptError(Failure.BAD_RESULT, f"{path.name} is not usable JSON: {reason}.")


def _check(value: Any, depth: int) -> None:
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:
        raise ValueError(f"{to_json(value).decode():.20} is not a finite number")
    if isinstance(value, list | dict):
        if depth == MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _check(item, depth + 1)
