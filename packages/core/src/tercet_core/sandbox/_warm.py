"""A sandbox for code that needs heavy imports, or a conversation with trusted code while it runs."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import psutil

from tercet_core.errors import InputError, TercetError
from tercet_core.sandbox._forker import ENDING, LENGTH
from tercet_core.sandbox._limits import MB, Failure, Limits, ScriptError
from tercet_core.sandbox._policy import (
    Kernel,
    confinement,
    environment,
    package_folders,
    probe_kernel,
    standard_library,
)
from tercet_core.sandbox._usage import check_folder

_TICK_SECONDS = 0.25
_BACKSTOP = 30  # wall time, as a multiple of the time limit
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from tercet_core.sandbox._forker import serve; serve(int(sys.argv[2]), sys.argv[3])"
)


class WarmSandbox(AbstractContextManager["WarmSandbox"]):
    """Calls `entry` ("module:function") with a `Channel`, each time in a new confined process.

    The module is trusted, and imported once. A guest can write no file. One guest runs at a time.
    """

    def __init__(self, entry: str, *, allow_unisolated: bool = False, gpu: bool = False) -> None:
        self._kernel = self._allowed_kernel(allow_unisolated, gpu)
        self._gpu = gpu
        self._control, theirs = socket.socketpair()
        path = json.dumps([os.path.abspath(entry) for entry in sys.path])  # noqa: PTH100
        # The folder is deleted once the imports are done, and a deleted folder takes no new files.
        with tempfile.TemporaryDirectory(prefix="tercet-sandbox-") as home, tempfile.TemporaryFile() as log:
            devices = {name: value for name, value in os.environ.items() if name == "CUDA_VISIBLE_DEVICES"}
            with theirs:
                self._forker = subprocess.Popen(
                    [sys.executable, "-S", "-B", "-c", _START, path, str(theirs.fileno()), entry],
                    cwd=home,
                    env=environment(Path(home)) | devices,
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=log,
                )
            if not self._control.recv(1):
                self.close()
                log.seek(0)
                cause = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise TercetError(f"The sandbox could not load {entry}: {cause}.")

    @classmethod
    def isolation(cls, *, allow_unisolated: bool = False, gpu: bool = False) -> str:
        """What would confine a guest, without starting anything. Raises as the constructor would."""
        return cls._allowed_kernel(allow_unisolated, gpu).isolation

    @contextmanager
    def start(
        self,
        limits: Limits,
        tick: Callable[[], object] = lambda: None,
        folder: Path | None = None,
        within: Path | None = None,
    ) -> Iterator["Guest"]:
        """A guest that ends with the block. `tick` is called a few times a second while it is in use.

        A `folder` is for an engine that reads the user's files. The guest then works and writes there, may
        read whatever the user can, or only what lies `within` a folder, and can load no library.
        """
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                socket.send_fds(self._control, [b"+"], [theirs.fileno()])
            (pid,) = LENGTH.unpack(self._control.recv(LENGTH.size, socket.MSG_WAITALL))
            guest = Guest(ours, self._control, pid, limits, tick, folder)
            try:
                self._confine(guest, pid, limits, folder, within or Path("/"))
                yield guest
            finally:
                guest.end()

    def close(self) -> None:
        self._control.close()
        self._forker.wait()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _confine(self, guest: "Guest", pid: int, limits: Limits, folder: Path | None, within: Path) -> None:
        settings = confinement(self._kernel, limits, pid, reads=folder and within)
        settings["parent"] = self._forker.pid
        if self._gpu:
            settings["rlimits"].pop("RLIMIT_AS", None)  # CUDA reserves terabytes of addresses
        elif "RLIMIT_AS" in settings["rlimits"]:  # on top of what the imports took
            settings["rlimits"]["RLIMIT_AS"] += psutil.Process(pid).memory_info().vms
        library = standard_library()
        path = [str(folder) for folder in (library, library / "lib-dynload", *package_folders())]
        try:
            guest.send(
                json.dumps({"confine": settings, "path": path, "folder": str(folder or os.curdir)}).encode()
            )
            guest.receive()
        except ScriptError as error:
            raise TercetError(f"The sandbox could not be set up, so nothing was run. {error}") from None

    @staticmethod
    def _allowed_kernel(allow_unisolated: bool, gpu: bool) -> Kernel:
        if not hasattr(os, "fork"):
            raise InputError("Warm workers need fork, which Windows does not have. Use WSL 2.")
        kernel = Kernel(obstacle="a GPU's driver needs calls that are refused") if gpu else probe_kernel()
        kernel.require_isolation(allow_unisolated)
        return kernel


class Guest:
    """The host's end of the conversation. Whatever goes wrong with the guest is raised as ScriptError.

    The time limit counts the guest's CPU time and the time it sleeps while the host waits. So a busy or
    paused machine fails nobody.
    """

    def __init__(
        self,
        line: socket.socket,
        control: socket.socket,
        pid: int,
        limits: Limits,
        tick: Callable[[], object],
        folder: Path | None,
    ) -> None:
        line.settimeout(_TICK_SECONDS)
        self._line, self._control, self._limits, self._tick = line, control, limits, tick
        self._process, self._folder, self._unread = psutil.Process(pid), folder, bytearray()
        self._checked, self._wall, self._asleep = time.monotonic(), 0.0, 0.0
        self._spent = 0.0  # CPU time before the last `renew`
        self._status: int | None = None
        self.cpu_seconds = 0.0  # known once it has ended

    def send(self, message: bytes) -> None:
        unsent = memoryview(LENGTH.pack(len(message)) + message)
        while unsent:
            try:
                unsent = unsent[self._line.send(unsent) :]
            except TimeoutError:
                self._check(waited=True)
            except ConnectionError:
                return  # its last words may still be there to receive

    def receive(self) -> bytes:
        (length,) = LENGTH.unpack(self._take(LENGTH.size))
        if length > self._limits.result_mb * MB:
            raise ScriptError(
                Failure.OUTPUT_LIMIT, f"It sent more than {self._limits.result_mb:g} MB at once."
            )
        return self._take(length)

    def renew(self) -> None:
        """Count the time limit from now."""
        self._checked, self._wall, self._asleep = time.monotonic(), 0.0, 0.0
        with suppress(psutil.NoSuchProcess):  # the next message says how it ended
            self._spent = sum(self._process.cpu_times()[:2])

    def end(self) -> int:
        """Kill it if it still runs, and give its exit status."""
        if self._status is None:
            self._control.sendall(b"-")
            self._status, self.cpu_seconds = ENDING.unpack(
                self._control.recv(ENDING.size, socket.MSG_WAITALL)
            )
        return self._status

    def _take(self, count: int) -> bytes:
        while len(self._unread) < count:
            try:
                chunk = b""
                with suppress(ConnectionError):
                    chunk = self._line.recv(65536)
            except TimeoutError:
                self._check(waited=True)
                continue
            if not chunk:
                status = self.end()
                ending = f"died of a signal: {signal.strsignal(-status)}" if status < 0 else "exited early"
                raise ScriptError(Failure.CRASH, f"It {ending}.")
            self._unread += chunk
            if time.monotonic() - self._checked > _TICK_SECONDS:
                self._check(waited=False)
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken

    def _check(self, waited: bool) -> None:
        self._tick()
        if self._folder:
            check_folder(self._folder, self._limits)
        now = time.monotonic()
        self._wall += min(now - self._checked, 4 * _TICK_SECONDS)  # a longer gap was a pause
        self._checked = now
        used = self._asleep
        with suppress(psutil.NoSuchProcess):
            self._asleep += _TICK_SECONDS * (waited and self._process.status() == psutil.STATUS_SLEEPING)
            used = self._asleep + sum(self._process.cpu_times()[:2]) - self._spent
            if self._process.num_threads() > self._limits.threads:
                raise ScriptError(Failure.PROCESS_LIMIT, f"It ran more than {self._limits.threads} threads.")
        if max(used, self._wall / _BACKSTOP) > self._limits.seconds:
            raise ScriptError(Failure.TIME_LIMIT, f"It ran for over {self._limits.seconds:g} s.")
