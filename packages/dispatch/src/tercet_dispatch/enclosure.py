"""A file that was uploaded may name only the files that came with it, whoever reads it later."""

from pathlib import Path

MARK = ".upload.json"  # in the folder that holds an upload


def enclosure(path: Path) -> Path | None:
    """The folder of the upload that `path` belongs to."""
    path = path.resolve()
    return next((folder for folder in (path, *path.parents) if (folder / MARK).is_file()), None)


def is_within(path: Path, folder: Path | None) -> bool:
    return folder is None or path.resolve().is_relative_to(folder)
