"""A child process and its scratch folder, neither of which outlives the caller."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tercet_core.sandbox._policy import environment

# Unlike shutil, these cope with folders that are unreadable or thousands deep.
_REMOVE = 'rm -rf -- "$1" || { chmod -R u+rwx "$1" && rm -rf -- "$1"; }'
# The warden waits on a pipe that closes when this process dies, however it dies. It also shares our process
# group, so Ctrl-C ends it: that is how a worker thread, which gets no KeyboardInterrupt, finds out.
_WARDEN = f'read line; kill -s KILL -- "-$2"; {_REMOVE}'


@dataclass(frozen=True)
class Child:
    process: subprocess.Popen[bytes]
    warden: subprocess.Popen[bytes] | None

    def ends_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        # Python joins worker threads before it runs atexit, and has no public sign that it is doing so.
        exiting = getattr(threading, "_SHUTTING_DOWN", False)
        if exiting or (self.warden and self.warden.poll() == -signal.SIGINT):
            raise KeyboardInterrupt
        return self.process.returncode is not None


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="tercet-sandbox-")).resolve()
    try:
        yield folder
    finally:
        if sys.platform == "win32":
            shutil.rmtree(folder, ignore_errors=True)
        else:
            _shell(_REMOVE, folder).communicate()


@contextmanager
def start_python(arguments: list[str], scratch: Path, log: IO[bytes]) -> Iterator[Child]:
    """Linux kills the child when the calling thread ends, so leave the block on that thread."""
    with ExitStack() as stack:
        process = subprocess.Popen(
            # No .pth files, no bytecode written, and stdout and stderr in their true order.
            [sys.executable, "-S", "-B", "-u", *arguments],
            cwd=scratch,
            env=environment(scratch),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            start_new_session=True,
        )
        stack.enter_context(process)
        stack.callback(_kill_group, process)
        warden = None
        if sys.platform != "win32":
            warden = stack.enter_context(_shell(_WARDEN, scratch, process.pid))
            stack.callback(warden.kill)
        yield Child(process, warden)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a zombie
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _shell(script: str, *arguments: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", script, "tercet-sandbox", *map(str, arguments)],
        env={"PATH": os.environ.get("PATH", os.defpath)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
