"""Find what a script names, as the Windows machine on which it was written would."""

from collections.abc import Callable
from pathlib import Path, PureWindowsPath


def found(written: str, folder: Path, is_right: Callable[[Path], bool] = Path.is_file) -> Path | None:
    """A full path from another machine is looked for by its end, in `folder` and then in those above it."""
    path = PureWindowsPath(written)
    parts = path.parts[bool(path.anchor) :]
    tries = [(Path("/") if path.root else folder, parts)]
    if path.anchor:
        tries += [(near, parts[n:]) for n in range(len(parts)) for near in (folder, *folder.parents)]
        tries = [(near, end) for near, end in tries if near == folder or len(end) > 1 or end == parts]
    return next((each for near, end in tries if (each := _in_any_case(near, end)) and is_right(each)), None)


def _in_any_case(path: Path, parts: tuple[str, ...]) -> Path | None:
    try:
        for part in parts:
            if (path / part).exists():
                path = (path / part).resolve() if part == ".." else path / part
            else:
                path = min(each for each in path.iterdir() if each.name.lower() == part.lower())
    except (OSError, ValueError):
        return None
    return path
