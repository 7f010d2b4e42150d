"""Sending a job's heavy steps to other machines, which share no disk with this one."""

import io
import logging
import os
import pickle
import platform
import tarfile
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field

from tercet_core.config import Adjustable
from tercet_core.errors import InputError, TercetError
from tercet_core.executor import Out, P
from tercet_core.files import write_whole
from tercet_core.installs import missing, version_of

logger = logging.getLogger("tercet.cluster")

CONNECT_SECONDS = 15
STEPS_IN_FLIGHT = 128  # by default; the scheduler queues what its workers cannot take yet


class ClusterOptions(BaseModel):
    model_config = ConfigDict(title="more machines", frozen=True, extra="forbid")

    cluster: Adjustable[str | None] = Field(
        default=None, description="address of a Dask scheduler, such as tcp://head:8786, to do the heavy work"
    )


def worker_count(asked: int | None, cluster: str | None) -> int:
    """By default one for each core, or enough to keep a cluster busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return asked or (STEPS_IN_FLIGHT if cluster else cores or 1)


class Cluster:
    """Workers get plain steps, so they never see a model's key. Dask runs a step again if its worker dies."""

    def __init__(self, client: Any) -> None:
        self._client, self._version = client, version_of("tercet-core")
        warnings.filterwarnings("ignore", "Sending large graph")

    def run(self, step: Callable[P, Out], /, *args: P.args, **kwargs: P.kwargs) -> Out:
        """Run a module-level function on a worker, and wait for it. Threads may share one cluster."""
        from distributed import KilledWorker

        # Sealed, or Dask would search the arguments for tasks, and rebuild the dataclasses among them.
        sealed, name = pickle.dumps(partial(step, *args, **kwargs)), getattr(step, "__name__", "step")
        try:
            future = self._client.submit(_open_and_call, self._version, sealed, key=f"{name}-{uuid4()}")
            result: Out = future.result()
        except KilledWorker:
            raise TercetError(
                f"Every worker that took a step ({name}) died. Give them more memory."
            ) from None
        except (CancelledError, ConnectionError):
            raise TercetError("The cluster went away. Start it again, and use `tercet resume`.") from None
        return result


@contextmanager
def connect(address: str | None) -> Iterator[Cluster | None]:
    """The cluster at `address`, if any."""
    if not address:
        yield None
        return
    if not version_of("distributed"):
        raise missing("--cluster needs Dask, which", "./packages/core[cluster]")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"--cluster: no Dask scheduler answers at {address!r} ({error}).") from None
    with client:
        if threads := client.nthreads():
            logger.info("Cluster: %d workers, %d steps at once.", len(threads), sum(threads.values()))
        else:
            logger.info("Cluster: no worker has joined yet. Steps wait until one does.")
        yield Cluster(client)


def _open_and_call(version: str | None, sealed: bytes) -> Any:
    """A step is opened on the worker, so that a missing package can be named."""
    worker = f"The worker on {platform.node()}"
    if (own := version_of("tercet-core")) != version:  # another might give other scores
        raise TercetError(f"{worker} has Tercet {own}, not {version}. Install the same there.")
    try:
        step = pickle.loads(sealed)
    except ImportError as error:
        raise TercetError(f"{worker} lacks {error.name}. Install the same packages there.") from None
    return step()


@dataclass(frozen=True)
class Archive:
    """A file or folder as data, to travel with a step or its result."""

    name: str
    archive: bytes = field(repr=False)

    @classmethod
    def of(cls, path: Path) -> Self:
        buffer, name = io.BytesIO(), path.resolve().name
        with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
            archive.add(path, name, filter=lambda member: None if "__pycache__" in member.name else member)
        return cls(name, buffer.getvalue())

    def unpack(self, parent: Path) -> Path:
        """Write it inside `parent`. `run.json` comes last, so that a run never looks done before it is."""
        with tarfile.open(fileobj=io.BytesIO(self.archive)) as archive:
            for member in sorted(archive, key=lambda member: Path(member.name).name == "run.json"):
                path = parent / tarfile.data_filter(member, str(parent)).name
                if content := archive.extractfile(member):
                    write_whole(path, content.read())
                else:
                    path.mkdir(parents=True, exist_ok=True)
        return parent / self.name

    @contextmanager
    def opened(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="tercet-") as parent:
            yield self.unpack(Path(parent))
