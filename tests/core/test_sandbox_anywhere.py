"""What holds whether or not the kernel can isolate."""

import errno
import json
import platform
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_core import InputError
from tercet_core.sandbox import Failure, Limits, Sandbox, _confine, _policy, _seccomp
from tercet_core.sandbox._limits import ScriptError
from tercet_core.sandbox._result import read_result

isolating = pytest.mark.skipif(bool(_policy.probe_kernel().obstacle), reason="no isolation here")
VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("sandbox") / "result.json"

    def read(data):
        path.write_bytes(data)
        try:
            return read_result(path, max_mb=1)
        except ScriptError as error:
            return error.failure

    return read


def test_another_system_needs_the_flag_and_gets_a_notice(monkeypatch, caplog):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(InputError, match=r"needs Linux.*--allow-unisolated"):
        Sandbox()
    sandbox = Sandbox(allow_unisolated=True)
    assert sandbox.isolation == "none"
    assert "cannot be isolated" in caplog.text
    assert sandbox.run({"main.py": "open('result.json', 'w').write('7')"}).result == 7


@isolating
def test_without_landlock_the_flag_is_needed_and_the_other_limits_hold(monkeypatch):
    def missing():
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(_confine, "landlock_abi", missing)
    with pytest.raises(InputError, match=r"Landlock.*--allow-unisolated"):
        Sandbox()
    sandbox = Sandbox(Limits(memory_mb=128), allow_unisolated=True)
    assert sandbox.run({"main.py": "import socket; socket.socket()"}).failure == Failure.NETWORK
    assert sandbox.run({"main.py": "bytearray(2**28)"}).failure == Failure.MEMORY_LIMIT


@isolating
def test_a_project_inside_a_library_folder_is_not_called_isolated(tmp_path, monkeypatch):
    (project := tmp_path / "site-packages/project").mkdir(parents=True)
    monkeypatch.syspath_prepend(project.parent)
    monkeypatch.chdir(project)
    with pytest.raises(InputError, match="among the libraries"):
        Sandbox()


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf")])
def test_a_limit_must_be_positive_and_finite(seconds):
    with pytest.raises(InputError, match="seconds"):
        Limits(seconds=seconds)


@pytest.mark.parametrize("name", ["../x", "a/b", "..", "", "result.json"])
def test_files_need_plain_names_and_cannot_stand_in_for_the_result(name):
    with pytest.raises(ValueError, match=r"need plain names"):
        Sandbox(allow_unisolated=True).run({"main.py": "", name: ""})


@pytest.mark.parametrize(
    "data",
    [
        *(b"NaN", b"[-Infinity]", b'{"a": 1e999}', b"9" * 400, b"", b"{", b"\xff", b'{"\\ud800": 1}'),
        *(b"[" * 33 + b"]" * 33, b"[" * 10**5, b" " * 2**20 + b"1", b"\x80\x04K\x01."),
    ],
    ids=lambda data: repr(data[:12]),
)
def test_a_result_that_is_not_plain_finite_bounded_json_is_bad(read, data):
    assert read(data) is Failure.BAD_RESULT


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_plain_json_comes_back_unchanged(read, value):
    assert read(json.dumps(value).encode()) == value


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary() | st.text('[]{}",:-+.019eENaInfity\\ud8').map(str.encode))
def test_any_bytes_give_finite_data_or_a_named_failure(read, data):
    json.dumps(read(data), allow_nan=False, ensure_ascii=False).encode()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's headers")
@pytest.mark.parametrize(
    ("machine", "header"),
    [("x86_64", "x86_64-linux-gnu/asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")],
)
def test_system_call_numbers_match_the_kernel_headers(machine, header):
    if not (path := Path("/usr/include", header)).exists():
        pytest.skip(f"{header} is not installed")
    text = path.read_text().replace("__NR3264_fstatat", "__NR_newfstatat")
    known = {name: int(n) for name, n in re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", text)}
    ours = _seccomp.numbers(_seccomp.ALLOWED + _seccomp.FILE_CHANGES + _seccomp.RULED, machine)
    assert ours.items() <= ({"fchmodat2": 452} | known).items()  # which older headers lack
