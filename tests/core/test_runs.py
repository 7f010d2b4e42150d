import json
import tarfile
from pathlib import Path

import pytest

from tercet_core import Executor, InputError, RunFolder
from tercet_core.cli import main
from tercet_core.files import read_json, read_json_lines, read_text, write_whole
from tercet_core.runs import reclaim


@pytest.mark.parametrize(
    ("error", "status"),
    [(InputError("bad"), "refused"), (OSError("disk"), "failed"), (KeyboardInterrupt(), "interrupted")],
)
def test_the_record_tells_how_a_run_ended(tmp_path, error, status):
    folder = RunFolder.create(tmp_path / "run", "trial", {"a": 1}, seeds=(7,))
    with pytest.raises(type(error)), folder.running():
        raise error
    assert (folder.record.status, folder.record.config, folder.record.seeds) == (status, {"a": 1}, [7])


def test_runs_started_together_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({RunFolder.create(None, "trial", {}).path for _ in range(3)}) == 3


def test_a_run_from_a_later_release_is_refused_by_its_format(tmp_path, capsys):
    (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
    assert main(["resume", str(tmp_path)]) == 2
    assert "has format 99" in capsys.readouterr().err


def test_a_traceback_needs_debug(tmp_path, capsys):
    assert main(["resume", str(tmp_path)]) == 2
    assert "Traceback" not in capsys.readouterr().err
    with pytest.raises(InputError):
        main(["resume", str(tmp_path), "--debug"])


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_whole(tmp_path / "a.txt", "old")
    with pytest.raises(TypeError):
        write_whole(tmp_path / "a.txt", None)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"a": 1,\n}', "line 2, column 1"),
        (b'{"a": 1, "a": 2}', "'a' is given twice"),
        (b"PK\0\0", "not a text file"),
    ],
)
def test_bad_json_is_named_by_place_and_cause(tmp_path, data, message):
    (tmp_path / "x.json").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_json(tmp_path / "x.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    "name", ["Peña", "Ålesund", "ÄÖÜ", "±5 €", "x" * 300_000 + "é"], ids=lambda n: n[-7:]
)
def test_a_name_is_read_the_same_from_every_encoding(tmp_path, name, encoding):
    (tmp_path / "case.toml").write_bytes(f'name = "{name}"\r\n'.encode(encoding))
    assert read_text(tmp_path / "case.toml") == f'name = "{name}"\n'


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_stray_byte_in_utf_8_never_changes_the_other_names(tmp_path, mark):
    (tmp_path / "buses.csv").write_bytes(f"{mark}bus\nPeña\n".encode() + "Süd\n".encode("cp1252"))
    with pytest.raises(InputError, match="mixes UTF-8 with another encoding"):
        read_text(tmp_path / "buses.csv")


def test_a_folder_is_held_only_while_it_runs(tmp_path):
    folder = RunFolder.create(tmp_path, "trial", {})
    with folder.running():
        assert folder.is_held
        with pytest.raises(InputError, match="still going"), folder.running():
            pass
    assert (folder.is_held, folder.record.status, folder.record.files) == (False, "done", {})


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "big").write_text("x" * 11)
    with pytest.raises(InputError, match="larger than the limit"):
        read_text(tmp_path / "big", max_bytes=10)


def test_a_sub_folder_is_cleared_only_if_its_claim_was_cut_short(tmp_path):
    whole = RunFolder.create(tmp_path / "whole", "dispatch", {})
    (tmp_path / "half").mkdir()
    (tmp_path / "half" / "run.json").touch()
    assert reclaim(whole.path) == whole
    assert reclaim(tmp_path / "half") is None
    assert RunFolder.create(tmp_path / "half", "dispatch", {}).record.status == "running"


def test_a_fault_in_json_lines_names_its_line(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text('{}\n\n{"a": 1, "a": 2}\n')
    with pytest.raises(InputError, match="line 3: the key 'a' is given twice"):
        list(read_json_lines(path))


@pytest.mark.parametrize("content", ["", '{"kind": "tri', "[]", '{"kind": "trial"}'])
def test_a_damaged_record_is_named_with_the_remedy(tmp_path, capsys, content):
    (tmp_path / "run.json").write_text(content)
    assert main(["resume", str(tmp_path)]) == 2
    assert f"or delete {tmp_path} and run that again" in capsys.readouterr().err


def test_a_record_that_names_no_format_is_refused(tmp_path):
    folder = RunFolder.create(tmp_path, "trial", {})
    folder.write("run.json", folder.record.model_dump_json(exclude={"format"}))
    with pytest.raises(InputError, match="names no format"):
        _ = folder.record


def test_a_finished_run_names_the_results_that_are_no_longer_its_own(tmp_path, capsys):
    study = RunFolder.create(tmp_path, "trial", {})
    part = RunFolder.create(tmp_path / "part", "trial", {})
    with study.running(), part.running():
        for name in ("result.json", "report.html", "checkpoint.pt"):
            study.write(name, "whole")
            part.write(name, "whole")
    (tmp_path / "checkpoint.pt").unlink()
    assert main(["resume", str(tmp_path)]) == 0
    (tmp_path / "report.html").unlink()
    part.write("result.json", "whol")
    assert main(["resume", str(tmp_path)]) == 2
    assert f"{tmp_path}/report.html, {part.path}/result.json: damaged" in capsys.readouterr().err


def test_a_damaged_copy_of_an_input_is_made_again_only_from_the_same_original(tmp_path):
    folder = RunFolder.create(tmp_path, "trial", {})
    path = folder.kept("rows.txt", lambda: "a\nb\n")
    assert folder.kept("rows.txt", lambda: "changed").read_text() == "a\nb\n"
    path.write_text("a\n")
    with pytest.raises(InputError, match=r"rows.txt: is missing or damaged.*The original has changed"):
        folder.kept("rows.txt", lambda: "changed")
    assert folder.kept("rows.txt", lambda: "a\nb\n").read_text() == "a\nb\n"


def test_a_benchmark_runs_a_damaged_trial_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0/dispatch-bench.tar.xz") as archive:
        archive.extractall(filter="data")
    folder = RunFolder(tmp_path / "dispatch-bench")
    folder.write_json("run.json", read_json(folder.path / "run.json") | {"status": "running"})
    (trial := next(folder.path.glob("trials/*.json"))).write_text('{"format": 1, "id')
    assert main(["resume", "dispatch-bench"]) == 0
    assert read_json(trial)["outcome"] == "correct"


def test_an_executor_of_ones_own_keeps_its_own_attributes_and_gets_every_step():
    class Noting(Executor):
        def __init__(self):
            super().__init__(2)
            self.workers, self.steps = ["a", "b"], []

        def run(self, step, /, *args):
            self.steps.append(args)
            return step(*args)

    assert sorted((executor := Noting()).map(abs, [-2, 1])) == [1, 2]
    assert sorted(executor.steps) == [(-2,), (1,)]
