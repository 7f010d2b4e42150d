"""`--cluster`: a job's heavy steps on Dask.

Workers are sent plain steps, and the Prefect task around each stays with the flow. So they need no way
to the Prefect server, and never see its settings or a model's key.
"""

import logging
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from tercet_core import InputError, TercetError
from tercet_core.cluster import Step

logger = logging.getLogger("tercet.cluster")

P = ParamSpec("P")
Out = TypeVar("Out")

CONNECT_SECONDS = 15


@contextmanager
def connect(address: str) -> Iterator["DaskCluster"]:
    from prefect_dask import PrefectDaskClient

    try:
        client = PrefectDaskClient(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"--cluster: no Dask scheduler answers at {address!r} ({error}).") from None
    with client:
        threads = client.nthreads()
        if threads:
            logger.info("Cluster: %d workers, %d steps at once.", len(threads), sum(threads.values()))
        else:
            logger.info("Cluster: no worker has joined yet. Steps wait until one does.")
        yield DaskCluster(client)


class DaskCluster:
    """Dask runs a step again elsewhere if its worker dies."""

    def __init__(self, client: Any) -> None:
        self._client, self._submitting = client, threading.Lock()

    def run(self, step: Callable[P, Out], /, *args: P.args, **kwargs: P.kwargs) -> Out:
        from distributed import KilledWorker

        # Sealed, or Dask would search the arguments for tasks, and rebuild the dataclasses among them.
        sealed, name = Step(step, args, kwargs), getattr(step, "__name__", "step")
        try:
            with self._submitting, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                future = self._client.submit(sealed, key=f"{name}-{uuid.uuid4()}")
            result: Out = future.result()
        except KilledWorker:
            raise TercetError(
                f"Every worker that took a step ({name}) died. Give them more memory."
            ) from None
        except (CancelledError, ConnectionError):
            raise TercetError("The cluster went away. Start it again, and use `tercet resume`.") from None
        return result
