"""A job's summary as one artifact: the headline, links to its report and files, its tables and its plots."""

import base64
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from prefect import get_client
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId
from prefect.runtime import flow_run

from tercet_core.jobs import Job
from tercet_core.summary import Summary, Table

logger = logging.getLogger("tercet.flows")

REPORTS_URL = "TERCET_REPORTS_URL"  # where runs are served; `tercet ui` sets it
MOST_ROWS = 40


def clear() -> None:
    """A retry must not show what the try before it left."""
    own = ArtifactFilter(flow_run_id=ArtifactFilterFlowRunId(any_=[flow_run.id]))
    with get_client(sync_client=True) as client:
        for artifact in client.read_artifacts(artifact_filter=own):
            client.delete_artifact(artifact.id)


def placed(create: Callable[[], Any], *, first: bool) -> Any:
    """A new artifact's id. The page sorts cards by their random ids, so draw one in the right half."""
    with get_client(sync_client=True) as client:
        while ((made := create()).hex >= "8") != first:
            client.delete_artifact(made)
    return made


def publish(job: Job[Any, Any], headline: str, summary: Summary) -> None:
    links = _links(summary.folder, {"report.html": "Open the report", **summary.files})
    lead = f"**{escaped(headline)}**\n\n{' · '.join(f'[{what}]({url})' for what, url in links.items())}"
    parts = [_paragraph(part) if isinstance(part, str) else _table(part) for part in summary.parts if part]
    for title, svg in summary.plots().items():
        image = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
        parts.append(f"**{escaped(title)}**\n\n![{escaped(title)}]({image})")
    parts.append(f"Folder: {escaped(str(summary.folder.resolve()))}")
    placed(lambda: create_markdown_artifact("\n\n".join([lead, *parts]), job.kind, lead), first=True)
    logger.info("Report: %s", links.get("Open the report", summary.folder))


def _links(folder: Path, files: dict[str, str]) -> dict[str, str]:
    """The flow run's id is in each, since only one who knows it may fetch that run's files."""
    address = os.environ.get(REPORTS_URL)
    served = f"{address}/run/{flow_run.id}{quote(folder.resolve().as_posix())}"
    return {what: f"{served}/{name}" for name, what in files.items() if address and (folder / name).is_file()}


def escaped(text: str) -> str:
    """A user's or a model's words on one line, which Markdown must not read as markup or as a link."""
    return re.sub(r"([\\`*_\[\]<>|&!#~:@$.+=-])", r"\\\1", " ".join(text.split()))


def _paragraph(text: str) -> str:
    lines = text.splitlines()
    return "\n".join(
        f"- {escaped(line[4:])}" if line[:4] == "  - " else f"\n{escaped(line)}\n" for line in lines
    )


def _table(table: Table) -> str:
    head, *body = ([escaped(cell) for cell in row] for row in table)
    lines = [
        f"| {' | '.join(row)} |" for row in (head, ["---", *["---:"] * len(head[1:])], *body[:MOST_ROWS])
    ]
    return "\n".join(lines) + (f"\n\nThe report has all {len(body)} rows." if body[MOST_ROWS:] else "")
