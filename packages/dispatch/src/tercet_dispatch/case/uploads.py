"""A case that comes as one file, perhaps a zip. It is put in a folder that nothing in it can reach out of."""

import io
import json
import re
import shutil
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from tercet_core import InputError
from tercet_core.files import MAX_FILE_BYTES, read_json, read_text, require_format, write_whole
from tercet_dispatch.case.readers import NETWORK_READERS
from tercet_dispatch.enclosure import MARK

FORMAT = 1
MAX_PACKED_BYTES, MAX_UNPACKED_BYTES, MAX_FILES, MAX_DEPTH = MAX_FILE_BYTES, 256 * 2**20, 5_000, 30
FILES = "files"

_SUFFIXES = (*NETWORK_READERS, ".xlsx", ".xlsm")
_NEW_CIRCUIT = re.compile(r"""^[ \t]*new[ \t]+(object ?= ?)?["']?circuit\.""", re.IGNORECASE | re.MULTILINE)


class SeveralFeedersError(InputError):
    """A zip holds several, and none of them was chosen."""

    feeders: list[str]


def store_upload(name: str, content: bytes, folder: Path, chosen: str | None = None) -> Path:
    """Fill the empty `folder`, and return the case in it. Of several in a zip, one must be `chosen`."""
    name, files = file_name(name), folder / FILES
    files.mkdir()
    if name.lower().endswith(".zip"):
        _unzip(name, content, files)
        main = _main_file(name, files, chosen)
    elif name.lower().endswith(_SUFFIXES):
        (main := files / name).write_bytes(content)
    else:
        raise InputError(
            f"{name}: is not a feeder. Give a workbook (.xlsx), a MATPOWER (.m) or pandapower (.json) file, "
            "or a zipped OpenDSS or case folder."
        )
    write_whole(folder / MARK, json.dumps({"format": FORMAT, "main": main.relative_to(folder).as_posix()}))
    return main


def uploaded_case(folder: Path) -> Path:
    require_format(stored := read_json(folder / MARK), FORMAT, folder / MARK)
    return folder / str(stored["main"])


def file_name(given: str) -> str:
    """Without any folder that a client sent with it."""
    name = PureWindowsPath(given).name
    if not name.strip(".") or not name.isprintable() or len(name.encode()) > 200:
        raise InputError(f"{given!r:.60} is no name for a file. Rename it.")
    return name


def _unzip(name: str, content: bytes, into: Path) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{name}: unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB, "
                    f"or of {MAX_FILES:,} files."
                )
            for member in members:
                if target := _target(name, member, into):
                    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise zipfile.BadZipFile  # only these two stop unpacking at the size that is stated
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(member) as packed, target.open("xb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
    except OSError as error:
        raise InputError(f"{name}: cannot be unpacked ({error.strerror}).") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise InputError(
            f"{name}: not a zip file that can be read. Zip it again, without a password."
        ) from None


def _target(name: str, member: zipfile.ZipInfo, into: Path) -> Path | None:
    """None for what no case needs. A record or a page among the runs would pass for one of Tercet's."""
    path = PureWindowsPath(member.filename)
    if path.anchor or ".." in path.parts or len(path.parts) > MAX_DEPTH:
        raise InputError(
            f"{name}: {member.filename!r:.80} would land outside its folder. Zip the folder again."
        )
    is_hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    is_file = path.parts and not member.filename.endswith(("/", "\\"))
    is_wanted = is_file and not is_hidden and path.name != "run.json" and path.suffix.lower() != ".html"
    return into.joinpath(*path.parts) if is_wanted else None


def _main_file(name: str, files: Path, chosen: str | None) -> Path:
    """A case folder, or else a script that makes a circuit, or else a file of a known kind."""
    paths = sorted(path for path in files.rglob("*") if path.is_file())
    found = (
        [path for path in paths if path.name == "case.toml"]
        or [path for path in paths if _is_master(path)]
        or [path for path in paths if path.suffix.lower() in _SUFFIXES]
    )
    if not found:
        raise InputError(f"{name}: holds no case.toml, and no .xlsx, .dss, .m or .json file.")
    by_name = {path.relative_to(files).as_posix(): path for path in found}
    if not (main := found[0] if len(found) == 1 else by_name.get(chosen or "")):
        error = SeveralFeedersError(f"{name}: holds {len(found)} feeders. Choose one.")
        error.feeders = [*by_name]
        raise error
    return main.parent if main.name == "case.toml" else main


def _is_master(path: Path) -> bool:
    if path.suffix.lower() != ".dss":
        return False
    return path.stem.lower() == "master" or bool(_NEW_CIRCUIT.search(read_text(path, MAX_UNPACKED_BYTES)))
