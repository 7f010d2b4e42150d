"""Child processes that work side by side, and never outlive their parent."""

import os
import sys
import threading

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def end_with_parent() -> None:
    """Exit when stdin closes. The parent holds it open and writes no more, so that is when it dies."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
