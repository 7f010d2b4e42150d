"""A workbook is a zip file, which may unpack to thousands of times its size. Unpack it within limits."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from tercet_core import InputError
from tercet_core.files import MAX_FILE_BYTES

MAX_PARTS = 2_000
MAX_CELLS = 1_000_000
LAST_ROW = 1_048_576  # as in Excel
MAX_ELEMENTS_HELD = 500_000  # openpyxl holds a whole row in memory, and every part but sheets and texts

SAVE_AGAIN = "Save it as an Excel workbook (.xlsx) without a password."
_SPREADSHEET = "http://schemas.openxmlformats.org/spreadsheetml/2006/main "


@dataclass
class Part:
    """One XML file of a workbook, and what openpyxl's streaming reader does not tell of it."""

    xml: bytes
    values: int = 0
    last_row: int = 1  # with a value. Formatting whole columns can leave a million more
    has_formulas: bool = False
    merged: list[str] = field(default_factory=list)
    calculates_on_opening: bool = False


def unpack(path: Path) -> dict[str, Part]:
    """The workbook's XML parts, by name."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
        with zipfile.ZipFile(path) as archive:
            parts = {name: _surveyed(name, xml) for name, xml in _within_limits(archive, path)}
        if sum(part.values for part in parts.values()) > MAX_CELLS:
            raise OverflowError
    except OverflowError:
        raise InputError(
            f"{path}: more than the limit of {MAX_CELLS:,} cells. Use a folder of CSV files."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        expat.ExpatError,
        EOFError,
        LookupError,
        RuntimeError,
        ValueError,
    ):
        raise InputError(f"{path}: not a workbook that can be read. {SAVE_AGAIN}") from None
    return parts


def repack(parts: dict[str, Part]) -> io.BytesIO:
    """openpyxl gets this and never the file, whose directory may lie about sizes."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.xml)
    return packed


def _within_limits(archive: zipfile.ZipFile, path: Path) -> Iterator[tuple[str, bytes]]:
    members = [member for member in archive.infolist() if member.filename.endswith((".xml", ".rels"))]
    if len(members) > MAX_PARTS or sum(member.file_size for member in members) > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MB, or of {MAX_PARTS:,} parts."
        )
    for member in members:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile  # only these two stop unpacking at the size asked for
        with archive.open(member) as stream:
            yield member.filename, stream.read(member.file_size)


def _surveyed(name: str, xml: bytes) -> Part:
    """Raises OverflowError if openpyxl would hold too much of it at once."""
    part, row, pieces, held, held_before = Part(xml), 0, 0, 0, 0
    piece = "si" if "sharedstrings" in name.lower() else "row" if "worksheets/" in name else None

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, held, held_before
        tag = tag.removeprefix(_SPREADSHEET)
        if tag == piece:
            held_before = held
        if (held := held + 1) > MAX_ELEMENTS_HELD or pieces > LAST_ROW:
            raise OverflowError
        match tag:
            case "row":
                row = int(float(attributes.get("r", row + 1)))
            case "v" | "is" | "f":
                part.last_row = max(part.last_row, row)
                part.values += tag != "f"
                part.has_formulas |= tag == "f"
            case "mergeCell":
                part.merged.append(attributes["ref"])
            case "calcPr":  # openpyxl says True where the file says nothing
                part.calculates_on_opening = attributes.get("fullCalcOnLoad") in ("1", "true")

    def end(tag: str) -> None:
        nonlocal pieces, held
        if tag.removeprefix(_SPREADSHEET) == piece:
            pieces, held = pieces + 1, held_before

    def refuse(*entity: object) -> None:
        raise ValueError("an entity can stand for any amount of text")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = start, end, refuse
    parser.Parse(xml, True)
    return part
