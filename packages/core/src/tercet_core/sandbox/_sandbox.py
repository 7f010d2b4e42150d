"""Run one script in a confined process, and say how it ended."""

import json
import logging
import os
import re
import signal
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from tercet_core.cluster import Cluster
from tercet_core.errors import TercetError
from tercet_core.sandbox import _launch
from tercet_core.sandbox._limits import MB, Failure, Limits, ScriptError, ScriptRun
from tercet_core.sandbox._policy import RISK, confinement, package_folders, probe_kernel, standard_library
from tercet_core.sandbox._process import scratch_folder, start_python
from tercet_core.sandbox._result import read_result
from tercet_core.sandbox._usage import check_output, check_process, disk_error
from tercet_core.terminal import without_controls

logger = logging.getLogger("tercet.sandbox")

SCRIPT, RESULT = "main.py", "result.json"
_PLAIN_NAME = re.compile(r"\w[\w.-]*")
_POLL_SECONDS = 0.02
_TAIL_CHARACTERS = 4000
# How native code says that it ran out of memory: C++, the loader, OpenBLAS, LLVM.
_NO_MEMORY = re.compile(r"std::bad_alloc|failed to map segment|Memory allocation.* failed|out of memory")


class Sandbox:
    """Runs untrusted scripts, each in a process and a folder of its own. Threads may share one."""

    def __init__(
        self, limits: Limits | None = None, *, allow_unisolated: bool = False, cluster: Cluster | None = None
    ) -> None:
        self._limits, self._allow_unisolated, self._cluster = limits or Limits(), allow_unisolated, cluster
        if cluster:
            self.isolation = self.isolation_on_workers(allow_unisolated)
            return
        self._kernel = probe_kernel()
        self._kernel.require_isolation(allow_unisolated)
        self.isolation = self._kernel.isolation
        if self._kernel.obstacle:
            logger.warning("%s It runs anyway, and may do so %s.", self._kernel.problem, RISK)

    @staticmethod
    def isolation_on_workers(allow_unisolated: bool) -> str:
        """Each worker checks its own kernel, and refuses a script that it cannot isolate."""
        where = "the workers that have them" if allow_unisolated else "every worker"
        return f"Landlock and seccomp, on {where}"

    def run(self, files: Mapping[str, str]) -> ScriptRun:
        """Write `files` to a fresh folder, run `main.py` there, and read the `result.json` that it leaves."""
        if SCRIPT not in files or RESULT in files or not all(map(_PLAIN_NAME.fullmatch, files)):
            raise ValueError(f"The files need plain names, with {SCRIPT} among them, and not {RESULT}.")
        if self._cluster:
            return self._cluster.run(_on_worker, self._limits, self._allow_unisolated, dict(files))
        with scratch_folder() as scratch, tempfile.TemporaryFile(buffering=0) as log:
            for name, text in files.items():
                (scratch / name).write_bytes(text.encode(errors="backslashreplace"))
            started = time.monotonic()
            failure, detail, value = None, "The script finished.", None
            try:
                if status := self._execute(scratch, log):
                    raise self._explain(status, self._tail(log, scratch))
                value = read_result(scratch / RESULT, self._limits.result_mb)
            except ScriptError as error:
                failure, detail = error.failure, str(error)
            return ScriptRun(failure, detail, self._tail(log, scratch), value, time.monotonic() - started)

    def _execute(self, scratch: Path, log: IO[bytes]) -> int:
        """The script's exit status, if it kept within the limits."""
        limits = self._limits
        deadline = time.monotonic() + limits.seconds
        with start_python([_launch.__file__, SCRIPT], scratch, log) as child:
            process = child.process
            assert process.stdin is not None
            assert process.stdout is not None
            settings = {
                "confine": confinement(self._kernel, limits, process.pid),
                "packages": [str(folder) for folder in package_folders()],
            }
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(json.dumps(settings).encode())
            while not child.ends_within(_POLL_SECONDS):
                check_output(log, scratch, limits)
                check_process(process.pid, limits)
                if time.monotonic() > deadline:
                    raise ScriptError(Failure.TIME_LIMIT, f"The script ran for over {limits.seconds:g} s.")
            if not process.stdout.read():
                cause = _last_line(self._tail(log, scratch)) or f"status {process.returncode}"
                raise TercetError(f"The sandbox could not be set up, so nothing was run: {cause}.")
        check_output(log, scratch, limits)
        return process.returncode

    def _explain(self, status: int, output: str) -> ScriptError:
        last_line = _last_line(output)
        if status == _launch.MEMORY or _NO_MEMORY.search(output):
            detail = f"The script needed more than {self._limits.memory_mb:g} MB of memory."
            return ScriptError(Failure.MEMORY_LIMIT, detail)
        match status:
            case _launch.DISK:
                return disk_error(self._limits)
            case _launch.PROCESS:
                detail = "The script tried to start a process, or more threads than it has room for."
                return ScriptError(Failure.PROCESS_LIMIT, detail)
            case _launch.NETWORK:
                return ScriptError(Failure.NETWORK, "The script tried to use the network.")
            case _launch.FILES:
                return ScriptError(Failure.FILE_ACCESS, f"The script was refused a file: {last_line}.")
        if status < 0:
            return ScriptError(Failure.CRASH, f"The script died of a signal: {signal.strsignal(-status)}.")
        ending = f": {last_line}" if last_line else ""
        return ScriptError(Failure.CRASH, f"The script ended with status {status}{ending}.")

    def _tail(self, log: IO[bytes], scratch: Path) -> str:
        """The end of what was printed, less what differs between machines, so that prompts replay."""
        log.seek(0)
        text = log.read(int(self._limits.printed_mb * MB)).decode(errors="replace").replace("\r\n", "\n")
        roots = [scratch, standard_library(), Path(__file__).parent, *package_folders()]
        for root in sorted(map(str, roots), key=len, reverse=True):
            text = text.replace(root + os.sep, "").replace(root, os.curdir)
        text = re.sub(r" at 0x[0-9a-fA-F]+", " at 0x…", text)
        return without_controls(text)[-_TAIL_CHARACTERS:]


def _on_worker(limits: Limits, allow_unisolated: bool, files: dict[str, str]) -> ScriptRun:
    return Sandbox(limits, allow_unisolated=allow_unisolated).run(files)


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].strip().rstrip(".")[:200]
