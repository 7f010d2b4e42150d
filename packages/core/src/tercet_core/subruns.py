"""A whole run as one step of another: in a process of its own, here or on a cluster's worker."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tercet_core.cluster import Archive, Cluster
from tercet_core.errors import InputError, TercetError
from tercet_core.jobs import Job
from tercet_core.processes import ONE_THREAD, end_with_parent
from tercet_core.runs import RunFolder, reclaim, run_at

# Ctrl-C ends it without a traceback. However else its parent ends, its input closes, and that ends it too.
_CHILD = f"import signal; signal.signal(signal.SIGINT, signal.SIG_DFL); import {__name__} as m; m._serve()"

Inputs = dict[str, tuple[str, Archive]]  # by setting: what comes before the path in it, and the file


def subrun(job: Job[Any, Any], config: Any, cluster: Cluster | None = None) -> RunFolder:
    """Leave a finished run at `config.out`. A cut one carries on here, and starts again on a worker."""
    stored = run_at(config.out)
    if stored and stored.record.status == "done" and not stored.altered():
        return stored
    if cluster is None:
        _in_own_process(job, config)
        return RunFolder(config.out)
    inputs = _inputs(job, config)
    cluster.run(_on_worker, job, config, inputs).unpack(config.out.parent)
    # Its run.json should name our files, and not the worker's copies.
    folder = RunFolder(config.out, changes=config.model_dump(mode="json", include={"out", *inputs}))
    folder.settings(job.config)
    return folder


def _inputs(job: Job[Any, Any], config: Any) -> Inputs:
    inputs = {}
    for name in job.inputs:
        value = str(getattr(config, name) or "")
        path = value.partition("/")[2] if name == "model" else value  # after local/ or replay/
        if path and Path(path).exists():
            inputs[name] = value.removesuffix(path), Archive.of(Path(path))
    return inputs


def _on_worker(job: Job[Any, Any], config: Any, inputs: Inputs) -> Archive:
    with tempfile.TemporaryDirectory(prefix="tercet-") as scratch:
        copies = {name: f"{pre}{file.unpack(Path(scratch, name))}" for name, (pre, file) in inputs.items()}
        out = Path(scratch, "out", config.out.name)
        settings = config.model_dump(exclude={"cache", "cluster"}) | copies | {"out": out}
        _in_own_process(job, job.config.model_validate(settings))
        return Archive.of(out)


def _in_own_process(job: Job[Any, Any], config: Any) -> None:
    command, pipe = [sys.executable, "-P", "-c", _CHILD], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=ONE_THREAD | dict(os.environ)) as child:
        assert child.stdin
        assert child.stdout
        pickle.dump((job, config), child.stdin)
        child.stdin.flush()
        answer = child.stdout.read()
    if not answer:
        raise TercetError(f"Its process ended with status {child.returncode}. Use `tercet resume`.")
    if failure := pickle.loads(answer):
        raise failure


def _serve() -> None:
    answers, failure = os.fdopen(os.dup(1), "wb"), None
    os.dup2(2, 1)  # a library that prints, even on import, must not garble the answer
    job, config = pickle.load(sys.stdin.buffer)
    end_with_parent()
    try:
        job(config, folder=reclaim(config.out))
    except TercetError as error:  # as a plain one, since not every subclass can be unpickled
        failure = (InputError if isinstance(error, InputError) else TercetError)(str(error))
    except Exception as error:
        failure = TercetError(f"unexpected {error!r}")
    pickle.dump(failure, answers)
    answers.close()
    os._exit(0)
