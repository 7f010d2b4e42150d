"""The limits that no unprivileged kernel setting holds, checked from outside while the child runs."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import IO

from tercet_core.sandbox._limits import MB, Failure, Limits, ScriptError


def check_output(log: IO[bytes], scratch: Path, limits: Limits) -> None:
    if os.fstat(log.fileno()).st_size > limits.printed_mb * MB:
        raise ScriptError(Failure.OUTPUT_LIMIT, f"The script printed more than {limits.printed_mb:g} MB.")
    check_folder(scratch, limits)


def check_folder(scratch: Path, limits: Limits) -> None:
    files = size = 0
    folders = [str(scratch)]
    try:
        while folders:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    if (files := files + 1) > limits.files:
                        detail = f"The script made more than {limits.files} files."
                        raise ScriptError(Failure.OUTPUT_LIMIT, detail)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    else:
                        with suppress(FileNotFoundError):
                            size += entry.stat(follow_symlinks=False).st_size
    except OSError as error:
        detail = f"The script made a folder that cannot be measured ({error.strerror})."
        raise ScriptError(Failure.OUTPUT_LIMIT, detail) from None
    if size > limits.disk_mb * MB:
        raise disk_error(limits)


def check_process(pid: int, limits: Limits) -> None:
    with suppress(OSError):  # it has just ended, or this is not Linux
        threads = [task.name for task in Path(f"/proc/{pid}/task").iterdir()]
        if len(threads) > limits.threads:
            raise ScriptError(Failure.PROCESS_LIMIT, f"The script ran more than {limits.threads} threads.")
        # A deleted file that is still open or mapped takes up disk, yet shows in no folder.
        # Any living thread gives the whole process's count, and the first need not be living.
        counters = Path("/proc", threads[-1], "io").read_text() if threads else ""
        written = re.findall(r"(?m)^(?:wchar|write_bytes): (\d+)", counters)
        if any(int(count) > limits.disk_mb * MB for count in written):
            raise disk_error(limits)


def disk_error(limits: Limits) -> ScriptError:
    return ScriptError(Failure.OUTPUT_LIMIT, f"The script wrote more than {limits.disk_mb:g} MB to disk.")
