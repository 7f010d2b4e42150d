"""One server and one browser serve all of these, since each takes seconds to start."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from tercet_core.cli import main
from tercet_dispatch.case import DATA
from tercet_dispatch.console.app import create_app

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LEAN = [
    *("--process-per-site", "--in-process-gpu", "--disable-software-rasterizer", "--kiosk"),
    # Chromium's own toolbars are web pages too. This list replaces Playwright's.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,InitialWebUI,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess,RenderDocument,PaintHolding,Translate,MediaRouter,"
    "DialMediaRouteProvider,OptimizationHints,HttpsUpgrades",
]
# Plotly takes most of a tab's time, so it is loaded only where the address asks for it.
NO_PLOTS = "if (location.search !== '?plots') HTMLHeadElement.prototype.append = () => {}"
# Every worker imports the main module. The report's charts would take most of its time.
COMMAND = """
from tercet_core.cli import main
from tercet_dispatch.report import page

page.time_charts = page.voltage_profiles = lambda *_: []
page.feeder_map = page.typeset = lambda *_: ""
if __name__ == "__main__":
    raise SystemExit(main())
"""
EVENING = "Minimise cost. Plan from 19:00 to 20:00."
MARKUP = "<img src=x onerror=alert(1)>"
FORECASTS = "Day-ahead\nTime;Load (%);PV (%);Price (EUR/MWh)\n00:00;40;0;81,5\n12:00;60;50;120\n"
RELEASED = Path(__file__).parents[1] / "released"


def until(check):
    deadline = time.monotonic() + 60
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    (folder / "command.py").write_text(COMMAND)
    command = [sys.executable, "command.py", "dispatch", "serve", "--port", "0"]
    environment = os.environ | {"TERCET_MODEL": "", "TERCET_CONSOLE_PASSWORD": ""}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[4].rstrip(".")
            with httpx.Client(base_url=f"{url}/api", timeout=300, trust_env=False) as api:
                yield SimpleNamespace(
                    url=url, api=api, runs=folder / "runs", process=psutil.Process(process.pid)
                )
            family = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    until(lambda: not any(map(is_alive, family)))


@pytest.fixture(scope="module")
def window(console):
    """With its troubles: any error, dialog, or request to another host."""
    if not BROWSER:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser, troubles = playwright.chromium.launch(executable_path=BROWSER, args=QUIET + LEAN), []
        context = browser.new_context(reduced_motion="reduce", viewport={"width": 1280, "height": 480})
        context.set_default_timeout(60_000)
        context.add_init_script(NO_PLOTS)
        context.on("weberror", lambda failure: troubles.append(failure.error))
        context.on("dialog", troubles.append)
        context.on("request", lambda asked: asked.url.startswith(console.url) or troubles.append(asked.url))
        context.on("console", lambda said: "Content Security" in said.text and troubles.append(said.text))
        yield context, troubles


@pytest.fixture
def tabs(console, window):
    context, troubles = window

    spare = [*context.pages]  # each takes a second to start

    def tab(path):
        page = spare.pop() if spare else context.new_page()
        page.goto(console.url + path)
        return page

    troubles.clear()
    yield tab
    for page in context.pages:
        page.evaluate("sessionStorage.clear()")
    assert troubles == []


def ask(page, words):
    page.get_by_label("What should the plan do?").fill(words)
    page.keyboard.press("Enter")


def arriving(page, act):
    """Returns the last part of the new address."""
    before = page.url
    act()
    page.wait_for_url(lambda url: url != before)
    return page.url.rpartition("/")[2]


def sentences(page):
    return [field.input_value() for field in page.locator("[name=sentence]").all()]


def stored(console, plan, name):
    return console.api.get(f"/plans/{plan}/files/{name}").raise_for_status()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_a_request_is_asked_about_planned_read_and_gone_on_from(console, tabs):
    page = tabs("/feeders/valley")
    ask(page, "Cheapest plan. Go easy on the diesels.")
    expect(page.get_by_role("alert")).to_contain_text("Go easy on the diesels")

    ask(page, "Cheapest plan from 7 to 8 pm. The battery is out")
    expect(page.locator(".choice")).to_have_count(2)
    assert not list(console.runs.glob("*/questions.json"))
    first = arriving(page, lambda: page.keyboard.press("2"))
    assert sentences(page) == ["Minimise cost.", "Plan from 19:00 to 20:00.", "bess2 is out of service."]
    assert json.loads((console.runs / first / "questions.json").read_text())["written"].endswith(
        "battery is out"
    )
    expect(page.get_by_role("status").first).to_contain_text("confirmed by AC power flow")
    result = stored(console, first, "result.json").json()
    expect(page.locator(".bill tr").last).to_contain_text(f"{result['objective']:,.2f}")

    # The pointer and the keyboard choose a time, for the plots and the map alike.
    imports = page.locator("figure", has_text="Import at the substation")
    area = imports.locator(".area")
    area.hover(position={"x": area.bounding_box()["width"] - 60, "y": 50})
    expect(imports.locator(".legend b").first).to_have_text(f"{result['by_step']['import_kw'][3]:,.0f}")
    page.mouse.move(0, 0)
    page.get_by_role("slider").press("Home")
    page.get_by_role("slider").press("ArrowRight")
    rows = csv.DictReader(stored(console, first, "voltages.csv").text.splitlines())
    lowest = min((row for row in rows if row["time"] == "19:15"), key=lambda row: float(row["voltage"]))
    expect(page.locator(".map")).to_contain_text(
        f"At 19:15: from {float(lowest['voltage']):.3f} at bus {lowest['bus']}"
    )

    page.get_by_role("tab", name="The day").press("ArrowRight")
    expect(page.get_by_role("tabpanel")).to_contain_text("dg1")
    page.get_by_role("button", name="Print actions").click()
    expect(page.frame_locator("iframe").get_by_role("heading")).to_have_text("Actions from 19:00 to 20:00")
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Schedule (CSV)").click()
    assert download.value.path().read_bytes() == (console.runs / first / "schedule.csv").read_bytes()
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Remove: bess2 is out").click()
    page.get_by_label("Sentence 2").fill("Plan from 19:00 to 21:00.")
    page.get_by_label("Follow up", exact=True).fill("dg2 is out of service.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("changes to the sentences are not planned yet")
    arriving(page, page.get_by_role("link", name="valley", exact=True).click)
    page.go_back()  # and the changes are still there
    edited = arriving(page, lambda: page.get_by_label("Sentence 2").press("Enter"))
    assert sentences(page) == ["Minimise cost.", "Plan from 19:00 to 21:00."]

    page.get_by_label("Follow up", exact=True).fill("dg1 is out of service.")
    followed = arriving(page, lambda: page.keyboard.press("Enter"))
    assert sentences(page) == ["Minimise cost.", "Plan from 19:00 to 21:00.", "dg1 is out of service."]
    arriving(page, page.get_by_role("link", name="See them side by side").click)
    costs = [stored(console, plan, "result.json").json()["objective"] for plan in (edited, followed)]
    expect(page.get_by_role("row", name="Cost").first).to_contain_text(f"{costs[1] - costs[0]:+,.2f}")
    expect(page.get_by_role("img", name="Active power over time", exact=True)).to_have_count(2)

    page.go_back()
    page.get_by_role("button", name="Re-plan").click()
    page.get_by_role("combobox", name="From").select_option("20:00")
    page.get_by_label("bess1 level").fill("57")
    rest = stored(console, arriving(page, lambda: page.keyboard.press("Enter")), "spec.json").json()
    assert (rest["window"], rest["set"]["bess1"]["soc_init"]) == (["20:00", "21:00"], 0.57)
    expect(page.get_by_role("link", name="follows an earlier")).to_have_attribute(
        "href", f"/plans/{followed}"
    )


def test_one_click_loosens_a_limit_that_is_in_the_way(console, tabs):
    page = tabs("/feeders/valley")
    arriving(page, lambda: ask(page, "Hello. Cheapest plan from 7 to 8 pm. Import is at most 2,000 kW."))
    expect(page.locator(".understood .banner")).to_contain_text("Hello")
    expect(page.get_by_role("status").first).to_contain_text("No schedule")
    button = page.locator(".way", has_text="Import is at most 2,000 kW").get_by_role("button")
    nearest = button.inner_text().removeprefix("Loosen to ")
    arriving(page, button.click)
    expect(page.get_by_role("status").first).to_contain_text("confirmed")
    assert sentences(page)[-1] == f"Import is at most {nearest}."


def test_an_upload_is_marked_as_made_up_until_its_devices_and_forecasts_are_replaced(console, tabs):
    page = tabs("/feeders/valley")
    request = page.get_by_label("What should the plan do?")
    request.fill(typed := f'Minimise cost. "{MARKUP}" is out of service.')
    page.evaluate("""() => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(["x = ["], "broken.m"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }""")
    expect(page.locator(".feeders").get_by_role("alert")).to_contain_text("broken.m")
    both = zipped({"old/case.m": "", "Orchard/case.m": (DATA / "cases/orchard.m").read_text()})
    page.set_input_files("#feeder-file", {"name": "both.zip", "mimeType": "application/zip", "buffer": both})
    assert arriving(page, page.get_by_role("button", name="Orchard/case.m").click) == "orchard"
    expect(page.get_by_role("alert")).to_contain_text("the profiles, starter_pv, starter_bess")

    page.get_by_role("button", name="Remove starter_bess").click()
    page.get_by_role("button", name="These figures are mine").click()
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("Bus").fill("99")
    page.get_by_role("button", name="Save devices").click()
    expect(page.locator(".devices").get_by_role("alert")).to_contain_text("row 1")
    page.get_by_label("Bus").fill("8")
    request.press("Enter")
    expect(page.locator(".hero").get_by_role("alert")).to_contain_text("not saved")

    forecasts = page.get_by_label("Paste new forecasts")
    forecasts.fill(faulty := FORECASTS.replace("60", "sixty"))
    page.get_by_role("button", name="Use these forecasts").click()
    expect(page.locator(".forecasts").get_by_role("alert")).to_contain_text("forecasts, row 4")
    expect(forecasts).to_have_value(faulty)
    forecasts.fill(FORECASTS)
    arriving(page, page.get_by_role("button", name="Use these forecasts").click)
    expect(page.get_by_role("alert")).to_contain_text("in use for starter_pv, starter_bess.")
    assert arriving(page, page.get_by_role("button", name="Save devices").click) == "orchard.3"
    expect(page.get_by_role("alert")).to_have_count(0)

    expect(request).to_have_value(typed)
    plan = arriving(page, lambda: request.press("Enter"))
    page = tabs(f"/plans/{plan}?plots")
    page.wait_for_selector("[data-drawn]")
    expect(page.get_by_role("heading", level=1)).to_have_text(typed)
    expect(page.locator(".map .point")).to_have_count(12)
    expect(page.get_by_role("img", name="Price over time").locator(".js-line")).to_have_count(1)
    expect(page.locator(".map .annotation-text").last).to_have_text(f"{MARKUP} (out)")
    assert page.locator("main img").count() == 0
    result = stored(console, plan, "result.json").json()
    lossless = 3800 * 12 * (0.4 * 0.0815 + 0.6 * 0.12)
    assert result["made_up"] == []
    assert lossless < result["objective"] < 1.04 * lossless


def network_with_days(shares):
    """As `pandapower.to_json` writes it, without the seconds that importing pandapower takes."""

    def frame(*rows):
        split = {"columns": [*rows[0]], "index": [*range(len(rows))], "data": [[*r.values()] for r in rows]}
        return {"_class": "DataFrame", "_object": json.dumps(split)}

    on = {"in_service": True}
    unit = on | {"bus": 1, "q_mvar": 0, "scaling": 1, "profile": "G"}
    line = {"from_bus": 0, "to_bus": 1, "length_km": 1, "parallel": 1, "df": 1, "max_i_ka": 1}
    per_km = {"r_ohm_per_km": 0.2, "x_ohm_per_km": 0.1, "c_nf_per_km": 0, "g_us_per_km": 0}
    profiles = frame(*({"time": t, "G": x, "G_pload": x, "G_qload": x} for t, x in shares.items()))
    net = {
        "version": "3.0.0",
        "bus": frame(*[on | {"vn_kv": 20}] * 2),
        "ext_grid": frame(on | {"bus": 0, "vm_pu": 1, "va_degree": 0}),
        "line": frame(on | line | per_km),
        "load": frame(unit | {"p_mw": 1}),
        "sgen": frame(unit | {"p_mw": 0.1, "type": "PV"}),
        "profiles": {"load": profiles, "renewables": profiles},
    }
    return json.dumps({"_class": "pandapowerNet", "_object": net})


def test_another_day_of_a_networks_profiles_keeps_the_devices_as_edited(console, tabs):
    times = [f"2016-06-0{day} {hour}:00" for day in (1, 2, 3) for hour in ("00", "12")]
    file = network_with_days(dict(zip(times, [0.1, 0.2, 0.9, 1, 0.5, 0.6], strict=True)))
    described = console.api.post("/feeders?name=june.json", content=file).json()["description"]
    assert (described["date"], described["notices"][0].partition(":")[0]) == ("2016-06-02", "june.json")
    console.api.post("/feeders/june/devices", json=[described["devices"][0] | {"name": "roof"}])

    page = tabs("/feeders/june.2")
    page.get_by_label("Day of").fill("2016-06-09")
    ask(page, "Minimise cost.")
    expect(page.locator(".hero").get_by_role("alert")).to_contain_text("not in use yet")
    page.get_by_label("Day of").press("Enter")
    expect(page.locator(".day").get_by_role("alert")).to_contain_text("from 2016-06-01 to 2016-06-03")
    page.get_by_label("Day of").fill("2016-06-03")
    assert arriving(page, page.get_by_role("button", name="Use this day").click) == "june.3"
    header, *rows = console.api.get("/feeders/june.3").json()["description"]["profiles"]
    assert [row[header.index("load_g_pload")] for row in rows] == ["0.5", "0.6"]
    expect(page.get_by_label("Name")).to_have_value("roof")

    # An unsaved edit outlives a change to the same device.
    page.get_by_label("Rating, kW").fill("123")
    console.api.post("/feeders/june.3/devices", json=[described["devices"][0] | {"name": "roof", "bus": "0"}])
    page.goto(f"{console.url}/feeders/june.4")
    expect(page.get_by_label("Rating, kW")).to_have_value("123")
    expect(page.get_by_label("Bus")).to_have_value("0")


def test_five_tabs_plan_at_once_while_a_long_plan_runs_and_is_cancelled(console, tabs):
    slow = tabs("/feeders/business")
    slow.get_by_label("What should the plan do?").fill(
        long := "Minimise cost. Each generator has start_cost 5."
    )
    (forker,) = (each for each in console.process.children() if "forkserver" in each.cmdline()[-1])
    earlier = forker.children()
    slow.keyboard.press("Enter")
    (worker,) = until(lambda: [each for each in forker.children() if each not in earlier])
    until(lambda: any(long in path.read_text() for path in console.runs.glob("*/run.json")))
    worker.suspend()  # so that it is long on any machine

    pages = {hour: tabs("/feeders/valley") for hour in range(10, 15)}
    for hour, page in pages.items():
        page.get_by_label("What should the plan do?").fill(
            f"Minimise cost. Plan from {hour}:00 to {hour}:15."
        )
    for page in pages.values():
        page.keyboard.press("Enter")
    for hour, page in pages.items():
        page.wait_for_url("**/plans/*")
        assert sentences(page)[1] == f"Plan from {hour}:00 to {hour}:15."
        rows = csv.DictReader(stored(console, page.url.rpartition("/")[2], "schedule.csv").text.splitlines())
        assert {row["time"] for row in rows} == {f"{hour}:00"}

    expect(slow.get_by_label("What should the plan do?")).not_to_be_editable()
    slow.get_by_role("button", name="Cancel").click()
    expect(slow.locator(".hero")).to_contain_text("Cancelled")
    expect(slow.get_by_label("What should the plan do?")).to_have_value(long)
    until(lambda: not is_alive(worker))
    stopped = arriving(slow, slow.get_by_role("link", name=f"Stopped {long}").click)
    assert json.loads((console.runs / stopped / "run.json").read_text())["status"] == "interrupted"
    expect(slow.get_by_role("button", name="Resume")).to_be_visible()


def test_another_system_reads_plans_and_fetches_and_a_restart_keeps_the_plan(console):
    api = console.api
    paths = httpx.get(f"{console.url}/openapi.json", trust_env=False).json()["paths"]
    assert {"/api/read", "/api/plans", "/api/plans/{id}"} <= paths.keys()
    asked = {"feeder": "valley", "request": "the battery is out"}
    choices = api.post("/read", json=asked).json()["question"]["choices"]
    assert api.post("/read", json=asked | {"answers": [choices[0]["answer"]]}).json()["spec"][
        "unavailable"
    ] == ["bess1"]
    for given in (
        {"feeder": str(DATA / "cases/valley")},
        {"after": "../runs"},
        {"after": ""},
        {"feeder": "valley", "spec": "spec.json"},
    ):
        assert api.post(
            "/plans", json={"request": None if "spec" in given else EVENING} | given
        ).is_client_error

    broken = rb'{"feeder": "valley", "request": "\ud800"}'
    assert api.post("/plans", content=broken, headers={"Content-Type": "application/json"}).status_code == 422

    spec = {"objective": "loss", "window": ["19:00", "19:15"]}
    plan = api.post("/plans?wait=300", json={"feeder": "railway", "spec": spec}).json()
    lost_kwh = stored(console, plan["id"], "result.json").json()["objective"]
    assert lost_kwh == pytest.approx(17.861, abs=0.01)  # optima.json
    assert plan["view"]["verdict"][0] in stored(console, plan["id"], "report.html").text
    assert "schedule.xlsx" in plan["files"]
    assert stored(console, plan["id"], "schedule.xlsx").content.startswith(b"PK")
    assert api.get(f"/plans/{plan['id']}/files/run.json").status_code == 404
    api.get(f"/plans/{plan['id']}/compare/{plan['id']}").raise_for_status()  # which waits for the folder

    # As a kill would leave it.
    record = console.runs / plan["id"] / "run.json"
    shutil.copytree(record.parent, killed := console.runs / "killed")
    (killed / "run.json").write_text(json.dumps(json.loads(record.read_text()) | {"status": "running"}))
    for name in ("view.json", "result.json", "report.html"):
        (killed / name).unlink()
    assert api.get("/plans/killed").json()["state"] == "stopped"
    assert api.post("/plans/killed/resume?wait=300").json()["view"]["figures"] == plan["view"]["figures"]

    restarted = TestClient(create_app(console.runs, 1, {}))
    assert restarted.get(f"/api/plans/{plan['id']}").json()["view"] == plan["view"]
    assert f'href="/plans/{plan["id"]}"' in restarted.get(f"/plans/{plan['id']}").text


def test_a_released_run_is_listed_and_opens_with_its_report(tmp_path):
    with tarfile.open(RELEASED / "0.1.0/dispatch.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    record = next(tmp_path.rglob("run.json"))
    client = TestClient(create_app(record.parents[1], 1, {}))
    assert record.parent.name in [entry["id"] for entry in client.get("/api/plans").json()]
    report = f"/api/plans/{record.parent.name}/files/report.html"
    assert f'href="{report}"' in client.get(f"/plans/{record.parent.name}").text
    assert client.get(report).content == record.with_name("report.html").read_bytes()


def test_an_upload_reaches_nothing_outside_its_folder(console, tmp_path):
    circuit = "New Circuit.c basekv=11 bus1=a\nNew Line.ab bus1=a bus2=b length=1\n"
    ending = "Set VoltageBases=[11]\nCalcVoltageBases\n"
    (outside := tmp_path / "outside.dss").write_text(load := "New Load.b bus1=b kv=11 kw=100\n")
    shutil.copy(DATA / "cases/orchard.m", tmp_path)
    for files, cause in [
        ({"../../../escaped.m": "x"}, "would land outside its folder"),
        ({f"{tmp_path}/escaped.m": "x"}, "would land outside its folder"),
        ({f"{n}.dss": "" for n in range(5001)}, "more than the limit"),
        ({"case.toml": f'format = 3\nnetwork = "{tmp_path}/orchard.m"'}, "was not uploaded with it"),
        ({"Master.dss": f"{circuit}Redirect {outside}\n{ending}"}, "Master.dss, line 3: there is no file"),
    ]:
        refused = console.api.post("/feeders?name=refused.zip", content=zipped(files))
        assert refused.status_code == 422
        assert cause in refused.json()["message"]
    assert not [
        *console.runs.parent.rglob("escaped.m"),
        *tmp_path.glob("escaped.m"),
        *console.runs.glob("feeders/[.r]*"),
    ]

    whole = {"f/Master.dss": f"{circuit}Redirect ../shared/outside.dss\n{ending}", "shared/outside.dss": load}
    feeder = console.api.post("/feeders?name=../whole.zip", content=zipped(whole)).json()
    assert (feeder["id"], feeder["description"]["load_kw"]) == ("whole", pytest.approx(100))


def test_a_foreign_host_or_origin_is_refused(console):
    port = console.url.rpartition(":")[2]
    for headers in (
        {"Host": f"elsewhere.test:{port}"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "null"},
    ):
        assert console.api.get("/plans", headers=headers).status_code == 403
    assert console.api.get("/plans", headers={"Origin": console.url}).status_code == 200


def test_beyond_loopback_it_needs_a_password_and_then_asks_for_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    monkeypatch.delenv("TERCET_CONSOLE_PASSWORD", raising=False)
    monkeypatch.setattr("socket.create_server", lambda *_: pytest.fail("it listened"))
    assert main(["dispatch", "serve", "--host", "0.0.0.0"]) == 2
    assert "TERCET_CONSOLE_PASSWORD" in capsys.readouterr().err

    client = TestClient(create_app(tmp_path, 1, {}, password="me:secret"))
    for path in ("/api/plans", "/static/console.js", "/openapi.json"):
        statuses = [
            client.get(path, auth=auth).status_code for auth in (None, ("me", "guess"), ("me", "secret"))
        ]
        assert statuses == [401, 401, 200]


def test_an_upload_over_the_limit_is_refused_before_it_is_read(tmp_path):
    refused = TestClient(create_app(tmp_path, 1, {})).post(
        "/api/feeders?name=big.m", content=bytes(64 * 2**20 + 1)
    )
    assert (refused.status_code, refused.json()["message"]) == (413, "That is over the limit of 64 MB.")
    assert not list(tmp_path.iterdir())
