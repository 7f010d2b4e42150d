import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
from starlette.testclient import TestClient
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tercet_core import InputError, RunFolder, TercetError
from tercet_core.cli import main
from tercet_evolve.jobs import SEARCH
from tercet_flows.ui.forms import in_the_forms_words
from tercet_flows.ui.pages import pages

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = [
    "--disable-gpu",
    "--disable-3d-apis",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
# A run's page draws its timeline without pause, which takes half a core.
FEW_FRAMES = """
window.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 500);
window.cancelAnimationFrame = (id) => clearTimeout(id);
"""


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def working_in(folder):
    """Every process that `tercet ui` starts works in its folder, whoever its parent has become."""
    return [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(folder)]


def environment_in(folder):
    own = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    return own | {"PREFECT_HOME": str(folder / "prefect")}


@contextmanager
def running_ui(tmp_path, **variables):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    own = environment_in(tmp_path) | variables
    # A shell's background jobs inherit an ignored Ctrl-C.
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    start = f"{heed}; import sys, tercet_core.cli as cli; sys.exit(cli.main())"
    log = tmp_path / "log"
    with log.open("w") as out:
        command = [sys.executable, "-c", start, "ui", "--port", str(port), "--limit", "4"]
        process = subprocess.Popen(command, cwd=tmp_path, env=own, stdout=out, stderr=out)
    try:
        wait_until(lambda: "Tercet is at" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        home, url = re.search(r"Tercet is at (\S+),", log.read_text())[1], f"http://127.0.0.1:{port}"
        yield SimpleNamespace(home=home, url=url, port=port, process=process, folder=tmp_path, log=log)
    finally:
        process.terminate()
        process.wait()
        print(log.read_text())


@pytest.fixture(scope="module")
def ui(tmp_path_factory, darts_site):
    with running_ui(tmp_path_factory.mktemp("ui"), PYTHONPATH=str(darts_site)) as running:
        yield running


@pytest.fixture
def locked_ui(tmp_path):
    with running_ui(tmp_path, PREFECT_SERVER_API_AUTH_STRING="me:secret") as running:
        yield running


def ask_as_a_page(ui, host, origin):
    """The statuses of a request for a CSRF token, and of one for the blocks with their secrets."""
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    with httpx.Client(base_url=f"{ui.url}/api", headers=headers, timeout=60, trust_env=False) as api:
        token = api.get("/csrf-token?client=page")
        proof = (
            {"Prefect-Csrf-Client": "page", "Prefect-Csrf-Token": token.json()["token"]}
            if token.is_success
            else {}
        )
        blocks = api.post("/block_documents/filter", json={"include_secrets": True}, headers=proof)
    return token.status_code, blocks.status_code


def greet_events(ui, host, origin, token=None):
    """The socket goes to our own port, whatever the name in the address."""
    with (
        socket.create_connection(("127.0.0.1", ui.port)) as line,
        connect(f"ws://{host}/api/events/out", sock=line, origin=origin, subprotocols=["prefect"]) as events,
    ):
        events.send(json.dumps({"type": "auth", "token": token}))
        return json.loads(events.recv(60))["type"]


def test_another_sites_page_is_refused_and_the_users_own_is_not(ui):
    own = f"127.0.0.1:{ui.port}"
    for host, origin in [
        (f"elsewhere.test:{ui.port}", f"http://elsewhere.test:{ui.port}"),
        (f"elsewhere.test:{ui.port}", None),
        ("localhost.elsewhere.test", None),
        (own, "http://elsewhere.test"),
        (own, "http://127.0.0.1:4210"),
        (own, "null"),
    ]:
        assert ask_as_a_page(ui, host, origin) == (403, 403), (host, origin)
        with pytest.raises(InvalidStatus, match="403"):
            greet_events(ui, host, origin)
    tunnels = [(host, f"http://{host}") for host in ("localhost:9999", "[::1]:9999")]
    for host, origin in [(own, ui.url), (own, None), *tunnels]:
        assert ask_as_a_page(ui, host, origin) == (200, 200), (host, origin)
        assert greet_events(ui, host, origin) == "auth_success"
    assert httpx.get(ui.url, trust_env=False).headers["Content-Security-Policy"] == "frame-ancestors 'self'"


def test_the_temporary_server_of_a_flow_answers_only_its_own_process(tmp_path):
    program = """
import httpx, tercet_flows.finetune, prefect

@prefect.flow
def probe():
    blocks = f"{prefect.get_client(sync_client=True).api_url}block_documents/filter"
    page = {"Origin": "http://elsewhere.test"}
    return httpx.post(blocks, json={}, headers=page, trust_env=False).status_code

print(probe())
"""
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=environment_in(tmp_path), capture_output=True, text=True)
    assert done.stdout.split() == ["401"], done.stderr
    assert "Traceback" not in done.stderr


@contextmanager
def browser():
    """It may reach loopback alone, and must not try anything else."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        tabs = playwright.chromium.launch(executable_path=BROWSER, args=QUIET).new_context()
        tabs.set_default_timeout(120_000)
        tabs.add_init_script(FEW_FRAMES)
        elsewhere = []
        tabs.route(
            lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        yield tabs
    assert elsewhere == []


def open_form(tabs, ui, job, **fields):
    page = tabs.new_page()
    page.goto(ui.home)
    page.get_by_role("link").filter(has=page.get_by_text(job, exact=True)).click()
    page.get_by_role("button", name="Submit").wait_for()
    for name, text in fields.items():
        page.get_by_role("textbox", name=re.compile(f"^{name}")).fill(text)
    return page


def submitted(page):
    """The run's own page, which is never reloaded."""
    page.get_by_role("button", name="Submit").click()
    page.get_by_role("link", name="View run").click()
    return page


def run_a_dispatch_and_fetch_its_files(tabs, ui):
    from playwright.sync_api import expect

    page = submitted(
        open_form(tabs, ui, "dispatch", Request="Least losses at 7 pm", Case="railway\n", Out="monday")
    )
    yield
    expect(page.get_by_text("Completed", exact=True).first).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    cards = page.get_by_role("tabpanel").get_by_role("link", name=re.compile("^(MARKDOWN|PROGRESS)"))
    expect(cards).to_have_text(
        [re.compile("confirmed by AC power flow.*Open the report", re.S), re.compile("100%")]
    )
    cards.first.get_by_role("heading").click()
    losses = page.get_by_role("row", name="Line losses (kWh), minimised")
    expect(losses).to_contain_text("17.9")  # optima.json: 17.861
    with page.expect_download() as download:
        page.get_by_role("link", name="Schedule (CSV)").last.click()
    assert download.value.path().read_bytes() == (ui.folder / "monday/schedule.csv").read_bytes()
    page.goto(page.get_by_role("link", name="Open the report").last.get_attribute("href"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("confirmed by AC power flow")


def see_a_run_fail(tabs, ui, state, reason, **fields):
    from playwright.sync_api import expect

    page = submitted(open_form(tabs, ui, "dispatch", **fields))
    yield
    expect(page.get_by_text(state, exact=True).first).to_be_visible()
    logs = page.get_by_role("tabpanel")
    expect(logs.get_by_text(reason)).to_have_count(1)
    assert not re.search("Traceback|Error|--model", logs.inner_text())
    page.get_by_role("tab", name="Details").click()
    expect(page.get_by_role("tabpanel")).to_contain_text(reason)


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")
def test_a_new_user_finds_the_jobs_and_learns_what_came_of_each_run(ui):
    from playwright.sync_api import expect

    with browser() as tabs:
        impossible = "minimise cost at 7 pm, import at most 0.1 MW"
        visits = [  # each waits at its `yield`, so that the runs go at once
            run_a_dispatch_and_fetch_its_files(tabs, ui),
            see_a_run_fail(tabs, ui, "Infeasible", "import is at most 100 kW", Request=impossible),
            see_a_run_fail(
                tabs, ui, "Failed", "A language model (“Model”)", Request="Make the squirrels happy"
            ),
            see_a_run_fail(tabs, ui, "Failed", "vally: neither a case folder", Case="vally"),
        ]
        for visit in visits:
            next(visit)

        page = open_form(tabs, ui, "dispatch", Request="")
        assert page.get_by_role("textbox").count() <= 6
        page.get_by_role("button", name="Submit").click()
        expect(page.get_by_text("'request' is a required property")).to_be_visible()
        expect(open_form(tabs, ui, "darts-throw").get_by_text("darts to throw")).to_be_visible()
        page.goto(ui.home)
        expect(page.get_by_role("link", name="darts-throw")).to_contain_text("Estimate π.")
        page.get_by_role("link", name="console").click()
        expect(page.get_by_role("textbox").first).to_be_visible()

        for visit in visits:
            next(visit, None)


def test_cancel_ends_the_workers_retry_resumes_and_ctrl_c_leaves_nothing(locked_ui):
    ui = locked_ui
    assert httpx.post(f"{ui.url}/api/deployments/filter", trust_env=False).status_code == 401
    host, origin = "proxy.test", "https://proxy.test"  # with a password, a proxy may bring any name
    assert greet_events(ui, host, origin, "me:secret") == "auth_success"
    with pytest.raises(ConnectionClosed):
        greet_events(ui, host, origin)
    api = httpx.Client(base_url=f"{ui.url}/api", auth=("me", "secret"), timeout=60, trust_env=False)
    api.headers.update({"Host": host, "Origin": origin})

    def post(path, **body):
        answer = api.post(path, json=body)
        assert answer.is_success, answer.text
        return answer.json()

    served = {deployment["name"]: deployment["id"] for deployment in post("/deployments/filter")}
    assert {name.partition("-")[0] for name in served} == {"dispatch", "evolve", "coach", "llm"}

    def move(run, state):
        post(f"/flow_runs/{run}/set_state", state={"type": state})

    def workers():
        return [p for p in working_in(ui.folder) if "tercet_evolve.trial.worker" in " ".join(p.cmdline())]

    config = {"env": "CartPole-v1", "steps": 10**7, "workers": 1, "model": None, "out": "search"}
    made = post(f"/deployments/{served['evolve-search']}/create_flow_run", parameters={"config": config})
    run, trials = made["id"], ui.folder / "search/trials"
    wait_until(lambda: len(list(trials.glob("*.json"))) >= 4)
    checked = {path: path.stat().st_mtime_ns for path in trials.glob("*.json")}
    assert workers()
    move(run, "CANCELLING")
    wait_until(lambda: api.get(f"/flow_runs/{run}").json()["state_type"] == "CANCELLED" and not workers())

    def status():
        return json.loads(Path(ui.folder, "search/run.json").read_text())["status"]

    wait_until(lambda: status() == "interrupted")
    move(run, "SCHEDULED")
    wait_until(lambda: status() == "running" and workers())
    assert checked == {path: path.stat().st_mtime_ns for path in checked}
    assert (
        len(post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}})) == 1
    )  # the new bar alone

    said = f"{post('/logs/filter')} {post('/flow_runs/filter')} {ui.log.read_text()}"
    assert "Traceback" not in said
    assert f"View at {ui.url}/v2/runs/flow-run/{run}" in said

    ui.process.send_signal(signal.SIGINT)
    assert ui.process.wait() == 0
    wait_until(lambda: not working_in(ui.folder), seconds=20)


def test_advice_names_a_forms_fields_and_a_step_that_can_change_them():
    taken = in_the_forms_words(SEARCH, InputError("a--b: holds files. Choose another --out."))
    assert taken.startswith("a--b: holds files. Choose another “Out”.\nUnder ⋮, Copy to new run")
    capped = in_the_forms_words(SEARCH, TercetError("Raise --max-calls."))
    assert re.match("Raise “Max calls”.\n.*`tercet resume`", capped)


def test_listening_beyond_loopback_needs_a_password(capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    for name in ("PREFECT_API_URL", "PREFECT_SERVER_API_AUTH_STRING"):
        monkeypatch.setenv(name, "")  # over any profile
    import tercet_flows.jobs  # noqa: F401  (the temporary server's password is not one that the user knows)

    monkeypatch.setattr(
        "tercet_flows.ui.server.prefect_server", lambda *_: pytest.fail("a server was started")
    )
    assert main(["ui", "--host", "0.0.0.0"]) == 2
    assert "PREFECT_SERVER_API_AUTH_STRING" in capsys.readouterr().err


def test_only_reports_under_runs_are_served_and_other_files_to_one_who_knows_their_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("runs/a", "private"):
        folder = RunFolder.create(Path(name), "trial", {}, started_by=f"id-of-{Path(name).name}")
        for file in ("report.html", "schedule.csv", "calls.jsonl"):
            folder.write(file, f"{name}/{file}")
    Path("notes.txt").write_text("mine")
    with TestClient(pages(""), base_url="http://127.0.0.1") as client:
        assert client.get("/a/report.html").text == "runs/a/report.html"
        assert client.get(f"/run/id-of-private{tmp_path}/private/schedule.csv").text == "private/schedule.csv"
        for path in (
            "/a/schedule.csv",
            f"/run/id-of-a{tmp_path}/runs/a/calls.jsonl",
            "/%2e%2e/private/report.html",
            f"/run/id-of-a{tmp_path}/private/report.html",
            f"/run/id-of-private{tmp_path}/private/%2e%2e/notes.txt",
        ):
            assert client.get(path).status_code == 404, path
        assert client.get("/a/report.html", headers={"Host": "elsewhere.test:80"}).status_code == 403
