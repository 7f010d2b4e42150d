"""Report pages: one HTML file that opens offline, with its charts inline."""

from tercet_core.report.charts import PALETTE, chart
from tercet_core.report.page import render_page

__all__ = ["PALETTE", "chart", "render_page"]
