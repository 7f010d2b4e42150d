"""`tercet dispatch serve`: one page for operators, and a JSON API. It holds no dispatch logic."""

from tercet_dispatch.console.server import serving

__all__ = ["serving"]
