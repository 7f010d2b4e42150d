"""Load a case from wherever it is kept, and save it as a folder or a workbook."""

import datetime
import logging
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import write_whole
from tercet_dispatch.case.assembly import assemble
from tercet_dispatch.case.draft import Dated, Draft
from tercet_dispatch.case.feeder import Case
from tercet_dispatch.case.folder import case_files, read_folder
from tercet_dispatch.case.pandapower import read_live_network
from tercet_dispatch.case.plausibility import doubts, refuse_wrong_units
from tercet_dispatch.case.readers import NETWORK_READERS
from tercet_dispatch.case.starter import with_starter_tables
from tercet_dispatch.case.template import template
from tercet_dispatch.case.workbook import case_workbook, read_workbook

logger = logging.getLogger("tercet.dispatch")

DATA = Path(str(resources.files("tercet_dispatch_data") / "cases")).parent
BUNDLED = ("valley", "railway", "business", "depot", "hillside")

Origin = str | Path | Mapping[str, Any]  # a pandapower network is a mapping of tables

_READERS = {**NETWORK_READERS, ".xlsx": read_workbook, ".xlsm": read_workbook}
_ADVICE = {
    ".xls": "Save it as .xlsx.",
    ".ods": "Save it as .xlsx.",
    ".mat": "Save it as a .m file, with MATPOWER's savecase.",
    ".p": "A pickle can run code. Save the network with pandapower.to_json.",
    ".csv": "Give the folder that holds it.",
}


def load_case(name_or_path: Origin, *, date: datetime.date | str | None = None) -> Case:
    """A bundled case by name, a case folder, a workbook, another tool's file, or a live pandapower network.

    `date` chooses the day of a network's own profiles. Raises `InputError`, naming file, row and cause.
    """
    return _announced(checked_case(read_draft(name_or_path, date)))


def load_again(source: Origin, date: datetime.date | None) -> Case:
    """On the day that an earlier run chose, if this case has days to choose from."""
    draft = read_draft(source)
    return _announced(checked_case(draft.on(date) if date and draft.calendar else draft))


def import_case(source: Origin, out: str | Path, *, date: datetime.date | str | None = None) -> Case:
    """Save any case as a new folder, or as a new workbook if `out` ends in .xlsx, and return it."""
    return save_draft(lambda: read_draft(source, date), out)


def write_template(out: str | Path) -> Case:
    return save_draft(template, out)


def save_draft(read: Callable[[], Draft], out: str | Path) -> Case:
    path = _expanded(out)
    is_workbook = path.suffix.lower() == ".xlsx"
    if not is_workbook and path.suffix.lower() in (*_READERS, *_ADVICE):
        raise InputError(f"{path}: a case is saved as a folder, or as a workbook whose name ends in .xlsx.")
    try:
        if os.path.lexists(path) and (is_workbook or not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path}: already exists, and Tercet never overwrites. Choose another name.")
        draft = read()
        case = checked_case(draft)
        draft = draft.kept_in(path.parent if is_workbook else path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_workbook:
            _write_new_file(path, case_workbook(draft))
        else:
            _write_new_folder(path, case_files(draft))
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from None
    return _announced(replace(case, folder=path, chosen_date=None))


def read_draft(source: Origin, date: datetime.date | str | None = None) -> Draft:
    day = None if date is None else validated(Dated, {"date": date}).date
    draft = read_live_network(source) if isinstance(source, Mapping) else _read_path(source)
    return with_starter_tables(draft.on(day) if day else draft)


def _read_path(source: str | Path) -> Draft:
    path = _expanded(source)
    try:
        is_folder = path.is_dir()
    except OSError as error:
        raise InputError(f"{path!s:.200}: cannot be read ({error.strerror}).") from None
    if isinstance(source, str) and source in BUNDLED:
        if not (path / "case.toml").exists():
            return read_folder(DATA / "cases" / source)
        own = read_folder(path)
        own.notices.append(f"Using the folder ./{source}, not the bundled case of that name.")
        return own
    if is_folder:
        return read_folder(path)
    if path.name == "case.toml" and path.is_file():
        return read_folder(path.parent)
    if reader := _READERS.get(path.suffix.lower()):
        return reader(path)
    raise InputError(
        f"{path}: neither a case folder, a .xlsx, .dss, .m or .json file, nor a bundled case "
        f"({', '.join(BUNDLED)}). {_ADVICE.get(path.suffix.lower(), '')}".rstrip()
    )


def _expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on Excel's ~$case.xlsx)


def checked_case(draft: Draft) -> Case:
    case = assemble(draft)
    refuse_wrong_units(case, draft)
    return replace(case, notices=(*case.notices, *(f"{draft.path}: {doubt}" for doubt in doubts(case))))


def _announced(case: Case) -> Case:
    for notice in case.notices:
        logger.warning("%s", notice)
    for caveat in case.caveats:
        logger.warning("%s: %s Put in your own, and delete the STARTER notes.", case.folder, caveat)
    return case


def _write_new_file(path: Path, content: bytes) -> None:
    path.touch(exist_ok=False)  # of two imports started together, one wins
    try:
        write_whole(path, content)
    except BaseException:
        path.unlink()
        raise


def _write_new_folder(folder: Path, files: dict[str, str]) -> None:
    """A folder without its case.toml is no case, so that file goes last into one that already stands."""
    if folder.is_dir():
        for name, text in reversed(files.items()):
            _write_new_file(folder / name, text.encode())
        return
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        (whole := Path(scratch, "case")).mkdir()
        _write_new_folder(whole, files)
        whole.rename(folder)
