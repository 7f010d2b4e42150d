"""CONTRIBUTING.md's example of a new kind of device, as it is printed there."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

CONTRIBUTING = Path(__file__).parents[2] / "CONTRIBUTING.md"
PROGRAM = """
import importlib
import tercet_dispatch as dispatch
from matplotlib.figure import Figure
from tercet_dispatch import devices

Figure.savefig = lambda _, svg, **__: svg.write("<svg></svg>")  # as the fixture blank_charts does
devices.__path__.append("kinds")
importlib.import_module("tercet_dispatch.devices.heat_pump")  # as the package does with each of its files

first = dispatch.run("Least cost", case="site", out="first")
dispatch.replan(first, at="01:00", set={"pump": {"heat_kw": 90}}, out="second")
dispatch.run(spec={"objective": "cost", "set": {"pump": {"p_max_kw": 15}}}, case="site", out="third")
"""


def test_one_file_is_a_kind_of_device_that_is_planned_checked_and_reported(site, tmp_path):
    example = re.search(r"## Adding a device.*?```python\n(.*?)```", CONTRIBUTING.read_text(), re.DOTALL)[1]
    (tmp_path / "kinds").mkdir()
    (tmp_path / "kinds/heat_pump.py").write_text(example)
    (site(price=[0.1, 0.3, 0.2]).folder / "devices.csv").write_text(
        "name,type,bus,p_max_kw,cop,heat_kw,capacity_kwh,soc_init\npump,heat_pump,1,50,3,60,120,50%\n"
    )
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    first, second, third = (
        json.loads((tmp_path / name / "result.json").read_text()) for name in ("first", "second", "third")
    )
    # It needs 60 kWh. The store has room for 40 of them in the cheapest hour.
    assert first["objective"] == pytest.approx(60 + 40 * 0.1 + 20 * 0.2, abs=0.01)
    assert {found["limit"]: found["passed"] for found in first["checks"]}["pump ends 50% full"]
    assert second["objective"] == pytest.approx(50 + 40 * 0.2, abs=0.01)
    assert "as soc_final of pump" in third["explanation"]["remedies"][0]["says"]
    page = (tmp_path / "first/report.html").read_text()
    assert "A heat pump fills a store" in page
    assert "<td>pump</td>" in page
