"""What the person who acts on a schedule is shown."""

import re
import shutil

import pytest

from tercet_dispatch import run
from tercet_dispatch.report.actions import action_sheet
from tercet_dispatch.report.diagram import diagram
from tercet_dispatch.report.layout import Layout

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
BATTERY = {"type": "bess", "p_max_kw": 50, "capacity_kwh": 100, "efficiency": 1}
BATTERY |= {"soc_min": 0, "soc_max": 1, "soc_init": 0.5}
DIESEL = {"type": "dg", "p_max_kw": 50, "cost_per_kwh": 0.2, "start_cost": 3, "no_load_cost": 1}


def test_the_action_sheet_joins_like_steps_into_blocks(site, planned):
    sheet = action_sheet(planned(site(DIESEL, price=[0.1, 0.5, 0.5, 0.1])))
    blocks = [(action.first, action.last, action.does, action.kw) for action in sheet.actions]
    assert blocks == [(0, 0, "off", ""), (1, 2, "on", "50"), (3, 3, "off", "")]


def test_a_block_ends_where_kvar_moves_by_much_of_its_own_range(site, planned):
    case = site({"type": "pv", "p_max_kw": 1000, "q_max_kvar": 50}, pv=[0.05, 0.05])
    rule = {"quantity": "import_kvar", "max": -40, "window": ["01:00", "02:00"]}
    held = {"quantity": "import_kvar", "min": 0, "max": 0, "window": ["00:00", "01:00"]}
    assert [action.first for action in action_sheet(planned(case, rules=[rule, held])).actions] == [0, 1]


def test_the_map_marks_a_bus_at_a_requests_own_voltage_limit_while_that_holds(site, planned):
    case = site(DIESEL, price=[0.1] * 3)  # every voltage is 1, to five places
    floor = {"quantity": "voltage", "min": 0.999, "window": ["01:00", "02:00"]}
    feeder = diagram(planned(case, rules=[floor]), Layout(case))
    load = [bus.name for bus in feeder.buses].index("1")
    assert [load in state.low for state in (*feeder.states, feeder.extremes)] == [False, True, False, True]
    assert not feeder.extremes.high.size


@pytest.mark.usefixtures("no_charts")
def test_a_slightly_negative_price_on_rated_lines_still_has_a_bound(site, tmp_path):
    spec = {"objective": "cost", "set": {"0-1": {"max_a": 100}}}
    result = run(spec=spec, case=site(BATTERY, price=[-0.01, 0.3]), out=tmp_path / "run")
    assert (result.status, result.bound) == ("optimal", pytest.approx(-150 * 0.01 + 50 * 0.3, abs=0.01))


@pytest.mark.usefixtures("no_charts")
def test_the_report_gives_the_cost_by_part_the_margin_and_links_that_lead_somewhere(site, tmp_path):
    case = site(DIESEL, price=[0.1, 0.5, 0.5], settings='currency = "EUR"\n')
    spec = {"objective": "cost", "rules": [{"quantity": "import_kw", "max": 110}]}
    page = (run(spec=spec, case=case, out=tmp_path / "run").folder / "report.html").read_text()
    rows = dict(re.findall(r"<tr><td>([^<]+)</td>.*?<b>([^<]+)</b>", page))
    parts = {"Energy bought": "60.00", "Fuel": "20.00", "No-load": "2.00", "Starts": "3.00", "Total": "85.00"}
    assert parts.items() <= rows.items()
    assert "Cost by part (EUR)" in page
    assert "bears 10.0% more load" in page
    links = set(re.findall(r'<a href="([^"]+)"', page))
    assert {"actions.html", "schedule.csv", "schedule.xlsx"} <= links
    assert all((tmp_path / "run" / link).is_file() for link in links)


@pytest.mark.usefixtures("no_charts")
def test_a_rule_that_contradicts_several_devices_names_their_own_rules(site, tmp_path):
    case = site(BATTERY, BATTERY | {"name": "bess2"}, price=[0.1, 0.1])
    spec = {"objective": "cost", "rules": [{"quantity": "soc", "take": "last", "max": 0.3}]}
    summary = str(run(spec=spec, case=case, out=tmp_path / "run"))
    assert '"set": {"bess1": {"soc_final": 0.3}, "bess2": {"soc_final": 0.3}}' in summary


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")
@pytest.mark.renders_charts
def test_a_phone_shows_the_set_points_and_that_the_data_is_made_up(tercet, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    tercet("dispatch", "init", "starter")
    _, out, _ = tercet("dispatch", "run", "Least cost", "--case", "starter", "--out", "run")
    assert "NOT YOUR DATA" in out
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        page = browser.new_page(viewport={"width": 390, "height": 800})
        for name in ("report.html", "actions.html"):
            page.goto((tmp_path / "run" / name).as_uri())
            expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
            assert page.evaluate("document.documentElement.scrollWidth") == 390
        expect(page.get_by_role("columnheader", name="kvar")).to_be_in_viewport(ratio=1)
        expect(page.locator("thead")).to_contain_text("Made-up data")  # which each printed page repeats
