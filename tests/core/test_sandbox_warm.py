import os
import signal
import threading

import pytest

from tercet_core import InputError, TercetError
from tercet_core.sandbox import Failure, Limits, ScriptError, WarmSandbox

GUEST = """
import os, socket, subprocess, threading, time

def main(channel):
    while True:
        try:
            answer = eval(channel.receive())
        except OSError as error:
            answer = type(error).__name__
        channel.send(str(answer).encode())
"""


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm")
    (folder / "warm_guest.py").write_text(GUEST)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("SOME_SECRET", "hush")
        with WarmSandbox("warm_guest:main") as warm:
            yield warm


def ask(guest, expression):
    guest.send(expression.encode())
    return guest.receive().decode()


def test_a_conversation_carries_messages_larger_than_any_buffer(sandbox):
    with sandbox.start(Limits()) as guest:
        assert ask(guest, repr("x" * 2_000_000)) == "x" * 2_000_000
        assert ask(guest, "6 * 7") == "42"
    assert guest.cpu_seconds > 0


def test_each_guest_is_a_new_process_that_ends_with_its_block(sandbox):
    with sandbox.start(Limits()) as guest:
        pid = int(ask(guest, "setattr(os, 'mark', 1) or os.getpid()"))
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    with sandbox.start(Limits()) as guest:
        assert ask(guest, "hasattr(os, 'mark')") == "False"


def test_a_guest_has_no_keys_files_sockets_or_children(sandbox, tmp_path):
    (tmp_path / "notes").write_text("private")
    with sandbox.start(Limits()) as guest:
        assert ask(guest, "os.environ.get('SOME_SECRET')") == "None"
        assert ask(guest, f"open({str(tmp_path / 'notes')!r})") == "PermissionError"
        assert ask(guest, f"open({str(tmp_path / 'new')!r}, 'w')") == "PermissionError"
        assert ask(guest, "open('here', 'w')") == "FileNotFoundError"
        assert ask(guest, "socket.socket()") == "OSError"
        assert ask(guest, "os.fork()") == "BlockingIOError"


@pytest.mark.parametrize(
    ("expression", "failure"),
    [
        ("any(iter(int, 1))", Failure.TIME_LIMIT),
        ("time.sleep(600)", Failure.TIME_LIMIT),
        ("'x' * 2_000_000", Failure.OUTPUT_LIMIT),
        ("os.abort()", Failure.CRASH),
        ("[threading.Timer(9, int).start() for _ in range(9)], time.sleep(9)", Failure.PROCESS_LIMIT),
    ],
)
def test_a_guest_that_breaks_a_limit_is_named(sandbox, expression, failure):
    with (
        sandbox.start(Limits(seconds=0.6, result_mb=1, threads=4)) as guest,
        pytest.raises(ScriptError) as raised,
    ):
        ask(guest, expression)
    assert raised.value.failure is failure


def test_time_spent_paused_is_not_counted(sandbox):
    with sandbox.start(Limits(seconds=0.5)) as guest:
        pid = int(ask(guest, "os.getpid()"))
        os.kill(pid, signal.SIGSTOP)
        threading.Timer(1.5, os.kill, (pid, signal.SIGCONT)).start()
        assert ask(guest, "1 + 1") == "2"


def test_an_entry_that_cannot_be_imported_is_explained():
    with pytest.raises(TercetError, match="No module named 'nowhere'"):
        WarmSandbox("nowhere:main")


def test_a_gpu_is_given_only_to_those_who_accept_no_isolation():
    with pytest.raises(InputError, match="--allow-unisolated"):
        WarmSandbox("warm_guest:main", gpu=True)
    assert WarmSandbox.isolation(gpu=True, allow_unisolated=True) == "none"


def test_a_guest_with_a_folder_reads_anywhere_writes_only_there_and_loads_no_library(sandbox, tmp_path):
    (tmp_path / "notes").write_text("given")
    (folder := tmp_path / "scratch").mkdir()
    with sandbox.start(Limits(disk_mb=1), folder=folder) as guest:
        assert ask(guest, "open('../notes').read()") == "given"
        assert ask(guest, "open('../new', 'w')") == "PermissionError"
        assert (
            ask(
                guest,
                "__import__('ctypes').CDLL(__import__('importlib.util').util.find_spec('_lsprof').origin)",
            )
            == "OSError"
        )
        with pytest.raises(ScriptError, match="more than 1 MB"):
            ask(guest, "[open(str(n), 'w').write('x' * 2**19) for n in range(4)] + [time.sleep(9)]")
