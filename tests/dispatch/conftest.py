import shutil
from pathlib import Path

import pytest

from tercet_core.cli import main
from tercet_dispatch.case import load_case

DATASETS = Path(__file__).parents[2] / "datasets"


@pytest.fixture(scope="session")
def datasets():
    return DATASETS


@pytest.fixture(scope="session")
def valley():
    return load_case("valley")


@pytest.fixture(scope="session")
def harbour():
    """Seven named buses and hourly steps, so it solves in milliseconds."""
    return load_case(DATASETS / "requests" / "harbour")


@pytest.fixture
def edited(tmp_path):
    """A copy of a case in which each `file=(old, new)` has been replaced, or `file=None` removed."""

    def edit(source="cases/valley", **changes):
        folder = shutil.copytree(DATASETS / source, tmp_path / "case", dirs_exist_ok=True)
        for stem, change in changes.items():
            path = next(folder.glob(f"{stem}.*"))
            text = path.read_text()
            if change is None:
                path.unlink()
                continue
            changed = change(text) if callable(change) else text.replace(*change, 1)
            assert changed != text
            path.write_bytes(changed if isinstance(changed, bytes) else changed.encode())
        return folder

    return edit


@pytest.fixture
def tercet(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder, and return its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run
