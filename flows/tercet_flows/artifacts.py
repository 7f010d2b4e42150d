"""A run's report as artifacts: the way to it, and its tables and plots."""

import base64
import html
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from prefect.artifacts import create_image_artifact, create_markdown_artifact

from tercet_core import RunFolder
from tercet_core.markdown import escape_markdown
from tercet_core.runs import DEFAULT_PARENT

REPORTS_URL = "TERCET_REPORTS_URL"  # where runs/ is served; `tercet ui` sets it
MOST_TABLES, MOST_ROWS, MOST_PLOTS = 6, 40, 10

# These read only Tercet's own pages, in which all text is escaped, so a tag is always a tag.
_FOLDED = re.compile(r"<details.*?</details>", re.DOTALL)
_PLOT = re.compile(r'<svg role="img" aria-label="([^"]*)".*?</svg>', re.DOTALL)
_HEADING_OR_TABLE = re.compile(r"<h[123][^>]*>(.*?)</h[123]>|<table.*?</table>", re.DOTALL)
_ROW = re.compile(r"<tr.*?</tr>", re.DOTALL)
_CELL = re.compile(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", re.DOTALL)


def publish(folder: RunFolder) -> None:
    record, report = folder.record, folder.path / "report.html"
    page = _FOLDED.sub("", report.read_text(encoding="utf-8")) if report.exists() else ""
    for plot in islice(_PLOT.finditer(page), MOST_PLOTS):
        image = f"data:image/svg+xml;base64,{base64.b64encode(plot[0].encode()).decode()}"
        create_image_artifact(image, description=escape_markdown(html.unescape(plot[1])))
    parts = [f"**{escape_markdown(record.error or record.headline or record.status)}**"]
    if page and (link := _link(report)):
        parts.append(f"[Open the report]({link})")
    parts += [f"Folder: {escape_markdown(str(folder.path.resolve()))}", *islice(_tables(page), MOST_TABLES)]
    create_markdown_artifact("\n\n".join(parts), key=record.kind, description="Results")


def _link(report: Path) -> str | None:
    address, served = os.environ.get(REPORTS_URL), DEFAULT_PARENT.resolve()
    if address and report.resolve().is_relative_to(served):
        return f"{address}/{quote(report.resolve().relative_to(served).as_posix())}"
    return None


def _tables(page: str) -> Iterator[str]:
    title = ""
    for found in _HEADING_OR_TABLE.finditer(page):
        if found[1] is not None:
            title = _text(found[1])
        elif rows := [list(map(_text, _CELL.findall(row))) for row in _ROW.findall(found[0])]:
            head, *body = rows
            lines = [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body[:MOST_ROWS])]
            more = f"\n\nThe report has all {len(body)} rows." if len(body) > MOST_ROWS else ""
            yield f"### {title}\n\n" + "\n".join(lines) + more


def _text(markup: str) -> str:
    return escape_markdown(html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<br>", " "))))
