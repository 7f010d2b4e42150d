"""pandapower networks. A file is read as plain data, and pandapower then works out its electrical model."""

from tercet_dispatch.case.pandapower.network import read_live_network, read_network_file

__all__ = ["read_live_network", "read_network_file"]
