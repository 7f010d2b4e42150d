import pytest

import tercet_dispatch as dispatch
from tercet_core import InputError

EVENING = {"objective": "cost", "window": ["19:00", "19:15"]}


@pytest.mark.parametrize(
    ("asked", "unit", "column"),
    [
        ({"unavailable": ["dg", "svc", "bess", "pv"]}, "case", "voltage_min"),
        ({"set": {"bess1": {"soc_final": 0.9}}}, "bess1", "soc_final"),
    ],
)
def test_the_cases_band_and_a_devices_own_rule_can_be_loosened(tmp_path, asked, unit, column):
    impossible = dispatch.run(spec=EVENING | asked, case="valley", out=tmp_path / "impossible")
    assert impossible.status == "infeasible"
    with pytest.raises(InputError, match="has 1 way to loosen it"):
        dispatch.loosen(impossible, way=1)

    loosened = dispatch.loosen(impossible, out=tmp_path / "loosened")
    assert loosened.schedule is not None
    nearest = loosened.reading.spec.to_json()["set"][unit][column]
    # Baran and Wu's lowest voltage; and half full, plus 300 kW for 15 minutes at 95% into 1,200 kWh.
    assert nearest == pytest.approx(0.9131 if unit == "case" else 0.5 + 75 * 0.95 / 1200, abs=0.002)
