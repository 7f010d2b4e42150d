"""A flow run's progress bar, moved by the job's own log."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import mean
from uuid import UUID

from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.logging.handlers import APILogHandler

from tercet_flows.artifacts import placed

SECONDS_BETWEEN_UPDATES = 2


def forward_logs() -> None:
    """Prefect's own setting for this is read on its import, which may come before Tercet's."""
    logger = logging.getLogger("tercet")
    if not any(isinstance(handler, APILogHandler) for handler in logger.handlers):
        logger.addHandler(APILogHandler())


@contextmanager
def progress_bar() -> Iterator[None]:
    """A record moves it with `extra={"progress": share}`. Parts that run at once also give their "part"."""
    bar = _Bar(placed(lambda: create_progress_artifact(0, description="Progress: 0%"), first=False))
    logging.getLogger("tercet").addHandler(bar)
    try:
        yield
    finally:
        logging.getLogger("tercet").removeHandler(bar)
    bar.show(1)


class _Bar(logging.Handler):
    def __init__(self, artifact: UUID) -> None:
        super().__init__()
        self._artifact, self._next_update = artifact, 0.0
        self._shares: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if (share := getattr(record, "progress", None)) is None:
            return
        self._shares[getattr(record, "part", "")] = share
        if (now := time.monotonic()) >= self._next_update:
            self._next_update = now + SECONDS_BETWEEN_UPDATES
            self.show(mean(self._shares.values()))

    def show(self, share: float) -> None:
        percent = round(100 * min(share, 1))
        with suppress(Exception):  # a server that is away for a moment must not end hours of work
            update_progress_artifact(self._artifact, percent, description=f"Progress: {percent}%")
