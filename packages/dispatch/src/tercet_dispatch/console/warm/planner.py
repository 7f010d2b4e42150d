"""One small plan loads the reader, the solver and the report."""

import gc
import sys
import tempfile
from importlib import import_module

from tercet_dispatch import api
from tercet_dispatch.case.pandapower.engine import empty_network, quietly

import_module("tercet_dispatch.console.work")
# Dispatch never uses it, but pandapower would load it, and all of Grid2Op with it.
sys.modules["lightsim2grid"] = None  # type: ignore[assignment]
with quietly():
    empty_network()
with tempfile.TemporaryDirectory(prefix="tercet-console-") as scratch:
    api.run("Least losses at 7 pm", case="valley", model=None, out=scratch)
gc.freeze()  # or each worker's collector would touch, and so copy, every page
