"""The child's first code: confine this process, then run one script as `__main__`.

It imports little, and only from the standard library, because every run waits for it.
"""

import errno
import json
import os
import site
import sys
from types import ModuleType

# Exit statuses that name a failure. A script can forge one, which only renames its own failure.
MEMORY, DISK, PROCESS, NETWORK, FILES = range(81, 86)
_STATUS_BY_ERRNO: dict[int | None, int] = {
    errno.ENOMEM: MEMORY,
    errno.EFBIG: DISK,
    errno.ENOSPC: DISK,
    errno.EAGAIN: PROCESS,
    errno.ENETDOWN: NETWORK,
    errno.EACCES: FILES,
    errno.EXDEV: FILES,
}


def main(script: str) -> int:
    settings = json.loads(sys.stdin.readline())
    __import__("_confine").confine(**settings["confine"])
    # The script never holds the real stdout, so it can neither forge nor withdraw this word.
    os.write(1, b"confined")
    os.dup2(2, 1)

    sys.path[0] = os.getcwd()  # noqa: PTH109
    sys.path += settings["packages"]
    sys.argv = [script]
    site.setquit()
    if settings["confine"]["seccomp"]:
        os.system = _refuse_command  # type: ignore[assignment]
    return _run(script)


def _run(script: str) -> int:
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = os.path.abspath(script)  # noqa: PTH100
    try:
        with open(script, "rb") as file:  # noqa: PTH123
            source = file.read()
        exec(compile(source, module.__file__, "exec"), vars(module))
    except SystemExit:
        raise
    except BaseException as error:
        status = _status(error)
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # hide this frame
        sys.__excepthook__(type(error), error, error.__traceback__)
        os._exit(status)  # without waiting for threads that it left running
    return 0


def _status(error: BaseException | None) -> int:
    """Libraries wrap what the kernel told them, so the causes count too."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, MemoryError):
            return MEMORY
        if type(error).__name__ == "gaierror":
            return NETWORK
        if isinstance(error, RuntimeError) and error.args == ("can't start new thread",):
            return PROCESS
        if isinstance(error, OSError) and error.errno in _STATUS_BY_ERRNO:
            # multiprocessing trips over its locks and pipes before it gets as far as a fork.
            return PROCESS if _raised_in(error, "multiprocessing") else _STATUS_BY_ERRNO[error.errno]
        error = error.__cause__ or error.__context__
    return 1


def _raised_in(error: BaseException, package: str) -> bool:
    step = error.__traceback__
    while step and step.tb_frame.f_globals.get("__package__") != package:
        step = step.tb_next
    return step is not None


def _refuse_command(command: str) -> int:
    """The kernel refuses `os.system` anyway, but C reports that only in a status that nobody checks."""
    raise OSError(errno.EAGAIN, "Starting a process is not allowed")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
