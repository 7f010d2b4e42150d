"""A warm worker's process: it referees one trial after another, until its parent goes."""

import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from tercet_core.errors import TercetError
from tercet_core.sandbox import WarmSandbox
from tercet_evolve.trial.records import Rules
from tercet_evolve.trial.referee import Referee


def serve(descriptor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    threading.Thread(target=_end_with_parent, daemon=True).start()
    parent = Connection(descriptor)
    try:
        rules: Rules = parent.recv()
        unisolated, gpu = rules.allow_unisolated, rules.ppo.device == "cuda"
        with WarmSandbox("tercet_evolve.trial.player:main", allow_unisolated=unisolated, gpu=gpu) as sandbox:
            parent.send(("ready", None))
            while True:
                referee = Referee(
                    parent.recv(), rules, sandbox, lambda *news: parent.send(("progress", news))
                )
                parent.send(("done", referee.run()))
    except TercetError as error:
        parent.send(("error", error))
    except (EOFError, ConnectionError):
        return


def _end_with_parent() -> None:
    """The parent holds our stdin open and never writes, so this returns when it dies, however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
