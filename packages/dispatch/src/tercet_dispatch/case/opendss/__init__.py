"""An OpenDSS circuit as a case. The engine does the physics, and stays its owner."""

from tercet_dispatch.case.opendss.reading import read_opendss

__all__ = ["read_opendss"]
