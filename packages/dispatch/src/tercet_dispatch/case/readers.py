"""The readers of other tools' files, by suffix."""

from collections.abc import Callable
from pathlib import Path

from tercet_dispatch.case.draft import Draft
from tercet_dispatch.case.matpower import read_matpower
from tercet_dispatch.case.opendss import read_opendss
from tercet_dispatch.case.pandapower import read_network_file

NETWORK_READERS: dict[str, Callable[[Path], Draft]] = {
    ".dss": read_opendss,
    ".m": read_matpower,
    ".json": read_network_file,
}
