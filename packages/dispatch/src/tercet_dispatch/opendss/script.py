"""Hand a script to the engine line by line.

The engine reads every line. Only the files that a line names are looked up here, and so the place is known
of each element, each error, and a line that never ends.
"""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from tercet_core import InputError
from tercet_core.files import read_text
from tercet_dispatch.enclosure import is_within
from tercet_dispatch.opendss.engine import UNSETTLED, DSSException, Refusal, dss, run
from tercet_dispatch.opendss.paths import found
from tercet_dispatch.opendss.protocol import PROGRESS

MOST_BYTES = 2**28
_COMMANDS = [dss.Executive.Command(n + 1).lower() for n in range(dss.Executive.NumCommands())]
# These show or save something, and change nothing in the circuit.
_OUTPUT = """show plot export save dump help about panel fileedit formedit visualize di_plot comparecases top
    yearlycurves closedi alignfile distribute cvrtloadshapes comhelp exportoverloads exportvviolations rephase
    _showcontrolqueue uuids connect disconnect""".split()  # noqa: SIM905
_REFUSED = {"doscmd": "runs a program"} | dict.fromkeys(("newactor", "clone"), "starts a second circuit")

_WORD = r"""("[^"]*"|'[^']*'|\([^)]*\)|\[[^]]*\]|\{[^}]*\}|[^\s,=!]+)"""
_COMMAND = re.compile(rf"\s*{_WORD}(\s*=)?[\s,]*(?:\w+\s*=\s*)?{_WORD}?")
_DATA_FILE = re.compile(
    r"(\b(?:file|(?:pq)?(?:csv|sng|dbl)[file]*)\s*=\s*)"
    r"""("[^"]*"|'[^']*'|\([^)]*\)|\[[^]]*\]|[^\s,)\]}"']+)""",
    re.IGNORECASE,
)
_DATA_PATH = re.compile(rf"\bdatap?a?t?h?\s*=\s*{_WORD}", re.IGNORECASE)
_POINTS = re.compile(rf"\bpo[ints]*\s*=\s*{_WORD}", re.IGNORECASE)
_CODE = re.compile(r"""(?:"[^"]*"|'[^']*'|[^!/]|/(?!/))*""")


class Script:
    def __init__(self, path: str, shown: str, within: str | None = None) -> None:
        self.commands: list[tuple[str, str]] = []  # each with its place
        self.places: dict[str, str] = {}  # where each object is defined
        self.rated: set[str] = set()  # the objects for which the script gives a NormAmps
        self.shown, self._master = shown, Path(path)
        self._progress = os.open(PROGRESS, os.O_WRONLY | os.O_CREAT)
        self._folder, self._reading, self._object = self._master.parent, list[Path](), ""
        self._links: dict[Path, str] = {}
        self._within = Path(within) if within else None
        self._read(self._master, shown)
        self.reach(shown)

    def again(self) -> None:
        """Undo whatever was done to the circuit since."""
        run("ClearAll", "Set DefaultBaseFrequency=60")
        for place, command in self.commands:
            self._run(place, command)
        self.reach(self.shown)

    def reach(self, place: str) -> None:
        os.pwrite(self._progress, f"{place}\n".encode(errors="replace"), 0)

    def refusal(self, name: str, cause: str) -> Refusal:
        return Refusal(f"{self.places.get(name, self.shown)}: {name} {cause}")

    def _read(self, path: Path, shown: str) -> None:
        self._reading.append(path.resolve())
        self._folder, in_comment = path.parent, False
        for number, line in enumerate(_text(path, shown).split("\n"), start=1):
            if in_comment or line.lstrip().startswith("/*"):
                in_comment = "*/" not in line
            elif (code := _CODE.match(line)) and code[0].strip():
                self._take(f"{shown}, line {number}", code[0])
        self._reading.pop()

    def _take(self, place: str, line: str) -> None:
        if not (words := _COMMAND.match(line)):
            raise Refusal(f"{place}: is no OpenDSS command.")
        command = "" if words[2] else _command(self._value(words[1]))
        if command is None or (words[2] and words[1].count(".") < 2 and not self._object):
            raise Refusal(
                f"{place}: is no OpenDSS command. Begin a comment with !, and a continuation with ~."
            )
        if command in _REFUSED:
            raise Refusal(f"{place}: {command} {_REFUSED[command]}, which is not allowed. Delete the line.")
        argument = self._value(words[3] or "")
        if command in ("redirect", "compile"):
            self._follow(place, argument, comes_back=command == "redirect")
        elif command == "cd":
            self._move_to(argument)
        elif command not in _OUTPUT:
            if command in ("new", "edit", "select") or (words[2] and words[1].count(".") > 1):
                self._object = (words[1].rpartition(".")[0] if words[2] else argument).lower()
                self.places.setdefault(self._object, place)
            if re.search(r"\bnorma\w*\s*=", line, re.IGNORECASE):
                self.rated.add(self._object)
            self.commands.append((place, self._for_the_engine(place, command, line, words)))
            self._run(*self.commands[-1])

    def _follow(self, place: str, written: str, comes_back: bool) -> None:
        before, path = self._folder, self._file(place, written)
        if path.resolve() in self._reading or len(self._reading) > 100:
            raise Refusal(f"{place}: {path.name} is already being read, so the script would never end.")
        beside = os.path.join(os.path.dirname(self.shown), os.path.relpath(path, self._master.parent))  # noqa: PTH118, PTH120
        self._read(path, os.path.normpath(beside))
        self._folder = before if comes_back else self._folder

    def _move_to(self, written: str) -> None:
        """A folder that is not on this machine was the script's own, or one for its results."""
        self._folder = self._found(written, Path.is_dir) or self._folder

    def _for_the_engine(self, place: str, command: str, line: str, words: re.Match[str]) -> str:
        if command in ("buscoords", "latlongcoords", "giscoords") and words[3]:
            return f"{command} {self._link(place, words[3])}{line[words.end() :]}"
        if command in ("set", "solve") and (folder := _DATA_PATH.search(line)):
            self._move_to(self._value(folder[1]))
            return line.replace(folder[0], "")
        if self._object.startswith("xycurve."):
            line = _POINTS.sub(_as_arrays, line)
        return _DATA_FILE.sub(lambda file: file[1] + self._link(place, file[2]), line)

    def _link(self, place: str, word: str) -> str:
        """A name in the scratch folder that needs no quotes."""
        if (path := self._file(place, self._value(word))) not in self._links:
            self._links[path] = f"file{len(self._links)}_" + re.sub(
                r"[^\w.]", "_", path.name[:80], flags=re.ASCII
            )
            Path(self._links[path]).symlink_to(path)
        return self._links[path]

    def _file(self, place: str, written: str) -> Path:
        if path := self._found(written) or self._found(f"{written}.dss"):
            return path
        advice = " Zip a folder that holds both files." if self._within else ""
        raise Refusal(f'{place}: there is no file "{written:.200}" in {self._folder}.{advice}')

    def _found(self, written: str, is_right: Callable[[Path], bool] = Path.is_file) -> Path | None:
        return found(written, self._folder, lambda path: is_within(path, self._within) and is_right(path))

    def _value(self, word: str) -> str:
        word = word[1:-1] if word[:1] in "\"'([{" else word
        if variable := re.match(r"@[^.^]+", word):
            try:
                run(f"var {variable[0]}")
            except DSSException:
                return word
            return str(dss.Text.Result()).strip("{}") + word[variable.end() :]
        return word

    def _run(self, place: str, command: str) -> None:
        self.reach(place)
        try:
            run(command)
        except DSSException as error:
            number, cause = error.args
            cause = re.sub(r' \(value ".*"\)', "", cause)  # the line may come from a file of keys
            if "not loaded" in cause.lower():
                raise Refusal(
                    f"{place}: names a library, and none is loaded. Use a built-in model."
                ) from None
            if number != UNSETTLED:  # the circuit is solved again, with more patience
                raise Refusal(f"{place}: OpenDSS says: {' '.join(cause.split()):.300}") from None


def _as_arrays(points: re.Match[str]) -> str:
    """DSS C-API 0.14.5 crashes on a curve's `points`."""
    numbers = re.findall(r"[\w.+-]+", points[1])
    return f"xarray=[{' '.join(numbers[::2])}] yarray=[{' '.join(numbers[1::2])}]"


@cache
def _command(word: str) -> str | None:
    """The engine takes the first command that a word is short for."""
    word = word.lower()
    return word if word in _COMMANDS else next((name for name in _COMMANDS if name.startswith(word)), None)


def _text(path: Path, shown: str) -> str:
    try:
        return read_text(path, MOST_BYTES).replace("\x1a", "").replace("\xa0", " ")
    except InputError as error:
        raise Refusal(shown + str(error).removeprefix(str(path))) from None
