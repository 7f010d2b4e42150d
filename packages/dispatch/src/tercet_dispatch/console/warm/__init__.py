"""Imported only by the process from which workers are forked. What it loads, they start with."""

import logging
import os
import signal

from tercet_core.processes import ONE_THREAD

signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server decides what Ctrl-C ends
os.environ.update(ONE_THREAD, TOKENIZERS_PARALLELISM="false")  # no thread survives a fork
logging.getLogger("tercet").addHandler(logging.NullHandler())  # the page shows a case's notices
