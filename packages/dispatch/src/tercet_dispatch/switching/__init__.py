"""Choose the open points of a radial network: for least loss, or to restore most load after a fault."""

from tercet_dispatch.switching.plan import Switching, switch

__all__ = ["Switching", "switch"]
