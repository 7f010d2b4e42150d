"""Time a request in the console, in a real browser, from Enter until its plan is on the page.

The server is warm. Each request starts once the last one's run folder is whole. Seconds are wall time.
The peer is the same request as a command, which starts Python afresh.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from tercet_dispatch.console import serving

REQUEST = "Cheapest plan. The SVC is out, and import at most 2.8 MW from 5 to 9 pm"
TABS = 5


def ready(page: Page) -> None:
    page.get_by_role("link", name="New plan").click()
    page.wait_for_selector("main:has(#request) [data-drawn]")
    page.fill("#request", REQUEST)


def timed(pages: list[Page]) -> list[float]:
    """Until every tab shows its plan, until all their plots are drawn, and until every report is written."""
    for page in pages:
        ready(page)
    started, seconds = time.perf_counter(), []
    for page in pages:
        page.keyboard.press("Enter")
    for shown in (".verdict.good", "#day[data-drawn]"):
        for page in pages:
            page.wait_for_function("shown => document.querySelector(shown)", arg=shown, polling=20)
        seconds.append(time.perf_counter() - started)
    for page in pages:
        if not page.request.get(page.url.replace("/plans/", "/api/plans/") + "/files/report.html").ok:
            raise SystemExit(f"{page.url} has no report")
    return [*seconds, time.perf_counter() - started]


def by_command(runs: str) -> float:
    command = [str(Path(sys.executable).with_name("tercet")), "dispatch", "run", REQUEST, "--case", "valley"]
    started = time.perf_counter()
    subprocess.run(command, cwd=runs, env=os.environ | {"TERCET_MODEL": ""}, check=True, capture_output=True)
    return time.perf_counter() - started


def spread(seconds: Sequence[float]) -> str:
    return f"{median(seconds):.2f} ({min(seconds):.2f} to {max(seconds):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print(f"{platform.machine()}, {os.cpu_count()} cores. Median (range) of {repeats}.\n")
    print("| tabs at once | plan shown, s | plots drawn, s | run folder whole, s |\n|" + " --- |" * 4)
    with (
        tempfile.TemporaryDirectory() as runs,
        serving(Path(runs), model=None) as url,
        sync_playwright() as tool,
    ):
        browser = tool.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome"),
            args=["--disable-gpu"],  # or a machine without one would spend its cores on emulating it
        )
        pages = [browser.new_page(viewport={"width": 1440, "height": 900}) for _ in range(TABS)]
        for page in pages:
            page.set_default_timeout(300_000)
            page.goto(url)
        timed(pages[:1])
        for count in (1, TABS):
            columns = zip(*(timed(pages[:count]) for _ in range(repeats)), strict=True)
            print(f"| {count} | {' | '.join(map(spread, columns))} |", flush=True)
        print(f"| the command | | | {spread([by_command(runs) for _ in range(repeats)])} |")


if __name__ == "__main__":
    main()
