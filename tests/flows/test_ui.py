import json
import os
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
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tercet_core.cli import main
from tercet_flows.ui.reports import serving_reports

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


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
        command = [sys.executable, "-c", start, "ui", "--port", str(port)]
        process = subprocess.Popen(command, cwd=tmp_path, env=own, stdout=out, stderr=out)
    try:
        wait_until(lambda: "Tercet is at" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", port=port, process=process, folder=tmp_path)
    finally:
        process.terminate()
        process.wait()
        print(log.read_text())


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    with running_ui(tmp_path_factory.mktemp("ui")) as running:
        yield running


@pytest.fixture
def locked_ui(tmp_path):
    with running_ui(tmp_path, PREFECT_SERVER_API_AUTH_STRING="me:secret") as running:
        yield running


def ask_as_a_page(ui, host, origin):
    """The statuses of a request for a CSRF token, and of one for the blocks with their secrets."""
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    with httpx.Client(base_url=f"{ui.url}/api", headers=headers, timeout=60, trust_env=False) as api:
        token = wait_until(lambda: (reply := api.get("/csrf-token?client=page")).status_code != 503 and reply)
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


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")
def test_a_browser_fills_in_the_dispatch_form_and_reaches_the_report(ui):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER, args=QUIET).new_page()
        page.set_default_timeout(120_000)
        elsewhere = []
        page.route(
            lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(ui.url)
        page.get_by_role("link", name="Deployments").first.click()
        page.get_by_role("link", name="dispatch", exact=True).first.click()
        page.get_by_role("button", name="Run", exact=True).first.click()
        page.get_by_text("Custom run").click()
        page.get_by_role("textbox", name="Request").fill("Least losses at 7 pm")
        page.get_by_role("textbox", name="Case").fill("railway")
        page.get_by_role("button", name="Submit").click()
        run = ui.url + page.get_by_role("link", name="View run").get_attribute("href")

        state = f"{ui.url}/api/flow_runs/{run.rpartition('/')[2]}"
        wait_until(lambda: httpx.get(state, trust_env=False).json()["state_type"] in ("COMPLETED", "FAILED"))
        page.goto(run)
        expect(page.get_by_text("Completed").first).to_be_visible(timeout=120_000)
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("Results", exact=True).click()
        losses = page.get_by_role("row", name="Line losses (kWh), minimised")
        expect(losses).to_contain_text("17.9", timeout=120_000)  # optima.json: 17.861
        page.goto(page.get_by_role("link", name="Open the report").get_attribute("href"))
        expect(page.get_by_role("heading", level=1)).to_contain_text("confirmed by AC power flow")
    assert elsewhere == []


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
        """Prefect answers 503 while SQLite is locked, and its own clients try again."""
        answer = wait_until(lambda: (reply := api.post(path, json=body)).status_code != 503 and reply)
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

    ui.process.send_signal(signal.SIGINT)
    assert ui.process.wait() == 0
    wait_until(lambda: not working_in(ui.folder), seconds=20)


def test_listening_beyond_loopback_needs_a_password(capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    for name in ("PREFECT_API_URL", "PREFECT_SERVER_API_AUTH_STRING"):
        monkeypatch.setenv(name, "")  # over any profile
    import tercet_flows.jobs  # noqa: F401  (the temporary server's password is not one that the user knows)

    monkeypatch.setattr(
        "tercet_flows.ui.processes.child", lambda *_, **__: pytest.fail("a server was started")
    )
    assert main(["ui", "--host", "0.0.0.0"]) == 2
    assert "PREFECT_SERVER_API_AUTH_STRING" in capsys.readouterr().err


def test_only_reports_under_runs_are_served(tmp_path):
    for name in ("runs/a/report.html", "runs/a/calls.jsonl", "private/report.html"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    with serving_reports(tmp_path / "runs") as url, httpx.Client(trust_env=False) as client:
        assert client.get(f"{url}/a/report.html").text == "runs/a/report.html"
        assert client.get(f"{url}/a/calls.jsonl").status_code == 404
        assert client.get(f"{url}/%2e%2e/private/report.html").status_code == 404
        assert client.get(f"{url}/a/report.html", headers={"Host": "elsewhere.test:80"}).status_code == 404
