import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from tercet_core import TercetError
from tercet_core.sandbox import Failure, Limits, Sandbox, _policy, _sandbox

KERNEL = _policy.probe_kernel()
pytestmark = pytest.mark.skipif(bool(KERNEL.obstacle), reason=f"no isolation: {KERNEL.obstacle}")

PRELUDE = "import json, os, sys, time\ndef give(value): open('result.json', 'w').write(json.dumps(value))\n"


def run(code, **limits):
    """The script gives a result first, so a failure also shows that the result is withheld."""
    sandbox = Sandbox(Limits(**{"seconds": 60} | limits))
    return sandbox.run({"main.py": f"{PRELUDE}give('done')\n{code}"})


def fails(code, failure, **limits):
    outcome = run(code, **limits)
    assert (outcome.failure, outcome.result) == (failure, None), outcome
    return outcome


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (link / "cwd").readlink().is_relative_to(folder):
                found.append(int(link.name))
    return found


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(autouse=True)
def scratch_root(tmp_path, monkeypatch):
    """Every test also checks that no process and no folder is left."""
    root = tmp_path / "scratch"
    root.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(root))
    yield root
    eventually(lambda: not processes_in(root) and not any(root.iterdir()))


@pytest.fixture(params=[1, 2, 99], ids=["ABI 1", "ABI 2", "newest ABI"])
def every_abi(request, monkeypatch):
    kernel = replace(KERNEL, landlock=min(request.param, KERNEL.landlock))
    monkeypatch.setattr(_sandbox, "probe_kernel", lambda: kernel)


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "secret.txt"
    path.write_text("swordfish")
    return path


@pytest.fixture
def bystander():
    """A process with a key in its environment."""
    command = [sys.executable, "-c", "input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"KEY": "swordfish"}) as process:
        yield process
        process.kill()


@pytest.mark.usefixtures("every_abi")
def test_a_script_runs_as_main_with_numpy_and_its_sibling_files():
    main = """
import json, numpy, sibling
if __name__ == "__main__":
    x = numpy.linalg.solve(sibling.A, json.load(open("case.json")))
    json.dump(x.tolist(), open("result.json", "w"))
    print("solved")
    exit()
"""
    files = {"main.py": main, "sibling.py": "A = [[2, 0], [0, 4]]", "case.json": "[1, 1]"}
    sandbox = Sandbox()
    outcome = sandbox.run(files)
    assert (outcome.failure, outcome.result, outcome.output) == (None, [0.5, 0.25], "solved\n")
    assert sandbox.isolation == "Landlock and seccomp"


def test_threads_share_a_sandbox_and_scripts_may_use_threads():
    code = "from concurrent.futures import ThreadPoolExecutor as P\ngive(sum(P(4).map(abs, range({}))))"
    sandbox = Sandbox()
    with ThreadPoolExecutor(4) as pool:
        outcomes = pool.map(lambda n: sandbox.run({"main.py": PRELUDE + code.format(n)}), range(2, 8))
        assert [outcome.result for outcome in outcomes] == [1, 3, 6, 10, 15, 21]


@pytest.mark.parametrize(
    "code", ["while True: pass", "import signal; signal.signal(15, signal.SIG_IGN); time.sleep(1e6)"]
)
def test_a_script_that_never_ends_hits_the_time_limit(code):
    fails(code, Failure.TIME_LIMIT, seconds=0.5)


@pytest.mark.parametrize(
    "code",
    [
        "kept = [bytearray(2**20) for _ in range(600)]",
        "kept = [[n] for n in range(10**7)]",
        "import numpy; numpy.ones(2**27)",
        "import mmap; mmap.mmap(-1, 2**30)",
    ],
)
def test_exhausting_memory_hits_the_memory_limit(code):
    fails(code, Failure.MEMORY_LIMIT, memory_mb=256)


@pytest.mark.parametrize(
    "code",
    [
        "os.fork()",
        "import subprocess; subprocess.run(['/bin/true'])",
        "os.system('true')",
        "os.posix_spawn('/bin/true', ['true'], {})",
        "os.execv('/bin/true', ['true'])",
        "import multiprocessing; multiprocessing.Pool(1)",
        "import threading\nfor _ in range(20): threading.Thread(target=time.sleep, args=[30]).start()",
    ],
)
def test_processes_and_too_many_threads_hit_the_process_limit(code):
    fails(code, Failure.PROCESS_LIMIT, threads=8)


@pytest.mark.parametrize(
    ("family", "kind"),
    [("AF_INET", "SOCK_STREAM"), ("AF_INET", "SOCK_DGRAM"), ("AF_UNIX", "SOCK_STREAM")],
)
def test_no_socket_reaches_a_server(family, kind):
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as server:
        server.bind(("127.0.0.1", 0) if family == "AF_INET" else "")
        server.setblocking(False)
        if kind == "SOCK_STREAM":
            server.listen()
        code = f"from socket import *\ns = socket({family}, {kind})\ns.connect({server.getsockname()!r})"
        fails(code + "\ns.send(b'x')", Failure.NETWORK)
        with pytest.raises(BlockingIOError):
            server.accept() if kind == "SOCK_STREAM" else server.recv(1)


def test_a_refusal_that_a_library_wraps_keeps_its_name():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        fails(f"import urllib.request; urllib.request.urlopen({url!r}, timeout=1)", Failure.NETWORK)


@pytest.mark.usefixtures("every_abi")
@pytest.mark.parametrize(
    "code",
    [
        "print(open(path).read())",
        "print(os.listdir(os.path.dirname(path)))",
        "os.symlink(path, 'link'); print(open('link').read())",
        "os.link(path, 'link'); print(open('link').read())",
        "open(path, 'a').write('x')",
        "open(path + '.new', 'w')",
        "os.remove(path)",
        "os.rename(path, 'mine')",
        "os.truncate(path, 0)",
        "os.open(path, os.O_TRUNC | 3)",
        "os.chmod(path, 0o777)",
        "os.chown(path, os.getuid(), -1)",
        "os.utime(path, (0, 0))",
        "os.setxattr(path, 'user.x', b'x')",
    ],
)
def test_files_outside_the_scratch_folder_are_neither_read_nor_changed(code, secret):
    before = secret.stat()
    outcome = fails(f"path = {str(secret)!r}\n{code}", Failure.FILE_ACCESS)
    assert "swordfish" not in outcome.output
    assert (secret.stat(), secret.stat().st_ctime_ns) == (before, before.st_ctime_ns)
    assert sorted(path.name for path in secret.parent.iterdir()) == ["scratch", "secret.txt"]


@pytest.mark.usefixtures("every_abi")
def test_of_a_project_only_its_installed_libraries_are_readable_and_none_writable(secret, monkeypatch):
    project = secret.parent
    library = project / ".venv/lib/site-packages/library.py"
    library.parent.mkdir(parents=True)
    library.write_text("ANSWER = 42")
    library.with_name("editable.pth").write_text(str(project))
    monkeypatch.syspath_prepend(library.parent)
    monkeypatch.syspath_prepend(project)
    monkeypatch.chdir(project)
    monkeypatch.setenv("HOME", str(project))

    assert run("import library; give(library.ANSWER)").result == 42
    fails(f"open({str(secret)!r})", Failure.FILE_ACCESS)
    fails(f"os.open({str(library)!r}, os.O_RDONLY | os.O_TRUNC)", Failure.FILE_ACCESS)
    assert library.read_text() == "ANSWER = 42"


def test_keys_are_in_neither_its_environment_nor_its_reach(monkeypatch, bystander):
    monkeypatch.setenv("MODEL_API_KEY", "swordfish")
    outcome = fails("print(dict(os.environ)); give(os.environ['MODEL_API_KEY'])", Failure.CRASH)
    assert "OMP_NUM_THREADS" in outcome.output
    assert "swordfish" not in outcome.output
    for pid in (os.getpid(), bystander.pid):
        fails(f"open('/proc/{pid}/environ')", Failure.FILE_ACCESS)


@pytest.mark.parametrize(
    "code",
    [
        "os.kill(pid, 9)",
        "os.pidfd_open(pid)",
        "import fcntl; fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)",
        "import resource; resource.prlimit(pid, resource.RLIMIT_NOFILE, (9, 9))",
        "import ctypes; assert ctypes.CDLL(None).ptrace(0x4206, pid, 0, 0) == 0",  # PTRACE_SEIZE
    ],
)
def test_another_process_cannot_be_signalled_limited_or_traced(code, bystander):
    fails(f"pid = {bystander.pid}\n{code}", Failure.CRASH)
    assert bystander.poll() is None


@pytest.mark.parametrize(
    "code",
    [
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
        "import ctypes; assert ctypes.CDLL(None).prctl(1, 0, 0, 0, 0) == 0",  # PR_SET_PDEATHSIG
    ],
)
def test_not_even_root_can_lift_the_limits(code):
    fails(code, Failure.CRASH)


@pytest.mark.parametrize(
    "code",
    [
        "for _ in range(10**6): print('x' * 99)",
        "open('big', 'wb').write(bytes(2**23))",
        "for n in range(16): open(str(n), 'wb').write(bytes(2**20))",
        "for n in range(2000): open(str(n), 'w')",
        "for n in range(3000): os.mkdir('deep'); os.chdir('deep')",
    ],
)
def test_printing_or_writing_too_much_hits_the_output_limit(code):
    assert len(fails(code, Failure.OUTPUT_LIMIT, disk_mb=4).output) <= 4000


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="the kernel does not count writes")
def test_deleted_files_count_towards_the_disk_limit():
    code = "import tempfile\nkept = [tempfile.TemporaryFile() for _ in range(8)]\n"
    fails(code + "for f in kept: f.write(bytes(2**20))\ntime.sleep(30)", Failure.OUTPUT_LIMIT, disk_mb=4)


def test_a_folder_that_nobody_may_list_is_still_removed():
    run("os.mkdir('hidden', 0o300); open('hidden/file', 'w')")


@pytest.mark.parametrize(
    ("code", "failure", "words"),
    [
        ("give(float('nan'))", Failure.BAD_RESULT, "NaN"),
        ("os.rename('result.json', 'x'); os.symlink('x', 'result.json')", Failure.BAD_RESULT, "regular"),
        ("os.remove('result.json'); os.mkfifo('result.json')", Failure.BAD_RESULT, "regular"),
        ("os.remove('result.json')", Failure.NO_RESULT, "result.json"),
        ("1 / 0", Failure.CRASH, "ZeroDivisionError"),
        ("def", Failure.CRASH, "SyntaxError"),
        ("input()", Failure.CRASH, "EOFError"),
        ("sys.exit(3)", Failure.CRASH, "status 3"),
        ("os.abort()", Failure.CRASH, "Abort"),
    ],
)
def test_the_detail_says_what_went_wrong(code, failure, words):
    assert words in fails(code, failure).detail


def test_output_is_the_same_on_every_run_and_names_no_folder_of_this_machine():
    code = "import numpy\nprint(os.getcwd(), json.__file__, object(), set('abcdef'))\nnumpy.linalg.inv([[0]])"
    output = run(code).output
    assert output == run(code).output
    assert output.startswith(". json/__init__.py <object object at 0x…>")
    assert 'last):\n  File "main.py", line 6' in output
    assert 'File "numpy/linalg/' in output
    assert 'File "/' not in output


def test_nothing_runs_if_confinement_fails(monkeypatch, secret):
    monkeypatch.setattr(_policy, "build_filter", lambda *_: b"\xff" * 8)
    with pytest.raises(TercetError, match="nothing was run"):
        run(f"os.remove({str(secret)!r})")
    assert secret.exists()


@pytest.mark.parametrize(
    ("call", "send", "number"),
    [
        ("work()", os.kill, signal.SIGINT),
        ("ThreadPoolExecutor().submit(work).result()", os.kill, signal.SIGINT),
        ("with ThreadPoolExecutor() as p: p.submit(work).result()", getattr(os, "killpg", 0), signal.SIGINT),
        ("work()", os.kill, 9),
    ],
)
def test_the_script_and_its_folder_go_when_the_caller_is_interrupted_or_killed(
    call, send, number, scratch_root
):
    script = "import signal, time; signal.signal(2, signal.SIG_IGN); open('started', 'w'); time.sleep(100)"
    caller = f"""
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
from concurrent.futures import ThreadPoolExecutor
from tercet_core.sandbox import Sandbox
def work(): Sandbox().run({json.dumps({"main.py": script})})
{call}
"""
    env = os.environ | {"TMPDIR": str(scratch_root)}
    with subprocess.Popen([sys.executable, "-c", caller], env=env, start_new_session=True) as process:
        try:
            eventually(lambda: any(scratch_root.glob("*/started")))
            assert processes_in(scratch_root)
            send(process.pid, number)
            assert process.wait(30) == -number
        finally:
            process.kill()


def test_without_isolation_the_whole_process_group_still_dies_at_the_limit(monkeypatch):
    monkeypatch.setattr(_sandbox, "probe_kernel", lambda: _policy.Kernel(obstacle="a test says so"))
    sandbox = Sandbox(Limits(seconds=1), allow_unisolated=True)
    outcome = sandbox.run({"main.py": "import os, time; os.fork(); time.sleep(100)"})
    assert outcome.failure == Failure.TIME_LIMIT
