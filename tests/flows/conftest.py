import re
from pathlib import Path

import pytest

CONTRIBUTING = Path(__file__).parents[2] / "CONTRIBUTING.md"


@pytest.fixture(scope="session")
def prefect_server():
    """A real Prefect server on loopback, with a database of its own."""
    import tercet_flows  # noqa: F401  (turns telemetry off before Prefect reads its settings)

    from prefect.testing.utilities import prefect_test_harness  # isort: skip

    with prefect_test_harness(server_startup_timeout=180):
        yield


@pytest.fixture(scope="session")
def darts_site(tmp_path_factory):
    """A folder for Python's path, in which CONTRIBUTING.md's example of a job is installed."""
    site = tmp_path_factory.mktemp("site")
    example = re.search(r"## Adding a job.*?```python\n(.*?)```", CONTRIBUTING.read_text(), re.DOTALL)[1]
    (site / "darts.py").write_text(example)
    (record := site / "darts-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: darts\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[tercet.jobs]\ndarts = darts:PACKAGE\n")
    return site
