"""Tercet's end of the conversation with the engine. One script stays compiled between requests."""

import atexit
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tercet_core import InputError
from tercet_core.sandbox import Failure, Guest, Limits, ScriptError, WarmSandbox
from tercet_core.terminal import without_controls
from tercet_dispatch.arrays import Series
from tercet_dispatch.enclosure import enclosure
from tercet_dispatch.opendss.protocol import PROGRESS, packed, unpacked

LIMITS = Limits(
    seconds=30, files=100_000, result_mb=1024
)  # the time is for reading a script, or for one step
TRUST = "TERCET_TRUST_DSS"


class Session:
    def __init__(self) -> None:
        self._lock, self._process = threading.Lock(), os.getpid()
        self._sandbox: WarmSandbox | None = None
        self._ending = ExitStack()  # of the guest and its folder
        self._guest: Guest | None = None
        self._scratch, self._holds = Path(), ""

    def survey(self, path: Path) -> dict[str, Any]:
        with self._asking(path.absolute(), str(path), {}) as guest:
            found = _unless_refused(guest.receive())
            self._holds = found["digest"]
        return found

    def play(self, path: Path, digest: str, request: dict[str, Any]) -> list[tuple[str, Series]]:
        """Each step's event, and its figures."""
        steps: list[tuple[str, Series]] = []
        with self._asking(path, str(path), request | {"digest": digest}) as guest:
            for _ in request["steps"]:
                if not (message := guest.receive()).startswith(b"="):
                    _unless_refused(message)
                event, _, figures = message[1:].partition(b"\n")
                steps.append((without_controls(event.decode(errors="replace")), np.frombuffer(figures)))
                guest.renew()
            self._holds = digest
        return steps

    def close(self) -> None:
        if self._process == os.getpid():
            self._ending.close()
            self._holds = ""

    @contextmanager
    def _asking(self, path: Path, shown: str, request: dict[str, Any]) -> Iterator[Guest]:
        with self._lock:
            try:
                within = enclosure(path)
                if not self._guest or request.get("digest") != self._holds:
                    self._guest = self._started(shown, within)
                self._guest.renew()
                places = {"path": str(path), "scratch": str(self._scratch), "within": within and str(within)}
                self._guest.send(packed(request | places | {"shown": shown}))
                yield self._guest
            except BaseException as error:
                stopped = self._stopped(error, shown) if isinstance(error, ScriptError) else error
                self.close()
                raise stopped from None

    def _started(self, shown: str, within: Path | None) -> Guest:
        self.close()
        if not self._sandbox:
            if WarmSandbox.isolation(allow_unisolated=True) == "none" and os.environ.get(TRUST) != "1":
                raise InputError(
                    f"{shown}: an OpenDSS file is a script, and confining one needs Linux with Landlock. "
                    f"If you would run this file in OpenDSS yourself, set {TRUST}=1 to read it unconfined."
                )
            self._sandbox = WarmSandbox("tercet_dispatch.opendss.guest:main", allow_unisolated=True)
        folder = tempfile.TemporaryDirectory(prefix="tercet-opendss-", ignore_cleanup_errors=True)
        self._scratch = Path(self._ending.enter_context(folder))
        return self._ending.enter_context(self._sandbox.start(LIMITS, folder=self._scratch, within=within))

    def _stopped(self, error: ScriptError, shown: str) -> InputError:
        progress = self._scratch / PROGRESS
        place = progress.read_text(errors="replace").partition("\n")[0] if progress.is_file() else ""
        what = "crashed" if error.failure == Failure.CRASH else "was stopped"
        return InputError(without_controls(f"{place or shown}: OpenDSS {what}. {error}"))


def _unless_refused(message: bytes) -> dict[str, Any]:
    if "refusal" in (answer := unpacked(message)):
        raise InputError(without_controls(answer["refusal"]))
    return answer


_sessions: dict[int, Session] = {}


def session() -> Session:
    """A forked process needs its own."""
    if os.getpid() not in _sessions:
        atexit.register(_sessions.setdefault(os.getpid(), Session()).close)
    return _sessions[os.getpid()]
