"""A warm worker's process: it referees one trial after another, until its parent goes."""

import signal
from multiprocessing.connection import Connection

from tercet_core.errors import TercetError
from tercet_core.processes import end_with_parent
from tercet_core.sandbox import WarmSandbox
from tercet_evolve.trial.records import Rules
from tercet_evolve.trial.referee import Referee


def serve(descriptor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    end_with_parent()
    parent = Connection(descriptor)
    try:
        rules: Rules = parent.recv()
        unisolated, gpu = rules.allow_unisolated, rules.ppo.device == "cuda"
        with WarmSandbox("tercet_evolve.trial.player:main", allow_unisolated=unisolated, gpu=gpu) as sandbox:
            parent.send(("ready", None))
            while True:
                trial, rules = parent.recv()
                referee = Referee(trial, rules, sandbox, lambda *news: parent.send(("progress", news)))
                parent.send(("done", referee.run()))
    except TercetError as error:
        parent.send(("error", error))
    except (EOFError, ConnectionError):
        return
