import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SHORTER = {  # training and whole episodes take minutes, and add nothing to whether a command is right
    "evolve": {"--steps 10000": "--steps 200"},
    "coach": {"--steps 100": "--steps 8", "--seed 3": "--seed 3 --max-steps 20"},
}


@pytest.mark.parametrize(
    ("page", "system"),
    [
        ("dispatch", "dispatch"),
        ("depot", "dispatch"),
        ("opendss", "dispatch"),
        ("evolve", "evolve"),
        ("coach", "coach"),
    ],
)
def test_a_tutorials_commands_run(page, system, tmp_path):
    for name in ("docs", "datasets"):  # as in the checkout, but the runs land here
        (tmp_path / name).symlink_to(ROOT / name)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    text = (ROOT / f"docs/{page}-tutorial.md").read_text()
    for written, shorter in SHORTER.get(page, {}).items():
        assert written in text
        text = text.replace(written, shorter)
    blocks = BLOCK.findall(text)
    assert any(f"tercet {system}" in code for _, code in blocks)
    for language, code in blocks:
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
    assert list(tmp_path.glob("**/report.html"))


@pytest.mark.parametrize(
    ("page", "said"), [("screening", "without line 2: an island"), ("agent", "step 12: ")]
)
def test_a_pages_example_runs(page, said, capsys):
    [(_, code)] = BLOCK.findall((ROOT / f"docs/{page}.md").read_text())
    exec(code, names := {})
    names["env"].close()
    assert said in capsys.readouterr().out
