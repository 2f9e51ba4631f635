"""What `predict` and `redact` may replace, who may read what they write, and how they exit."""

import csv
import json
import os
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from surespan.bulk.redacting import Redacting
from tests.support import RELEASED, mode, read_jsonl, write_jsonl

STORED = RELEASED.with_name("v2")
MODEL = STORED / "tagger-bundle"
JOBS = ["predict", "redact"]


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0o022)
    yield write_jsonl(tmp_path / "in.jsonl", [{"id": 1, "text": "to the A and D now"}])
    os.umask(umask)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("name", ["verdicts.jsonl", "dev.jsonl", "tagger.yaml", "answers.json"])
def test_a_persons_file_is_replaced_only_on_request(cli, job, name):
    before = Path(shutil.copy(STORED / name, "mine")).read_bytes()
    attempts = [["--out=mine"], ["--out=new", "--review=mine"]][: 1 + (job == "predict")]
    for options in attempts:
        result = cli(job, MODEL, "in.jsonl", *options)
        assert (result.code, "--overwrite" in result.err) == (2, True)
        assert Path("mine").read_bytes() == before
    assert cli(job, MODEL, "in.jsonl", "--out=mine", "--overwrite").code == 0
    assert read_jsonl(Path("mine"))[0]["id"] == 1


@pytest.mark.parametrize("name", ["o.jsonl", "o.json", "o.csv", "o.tsv.gz", "o.parquet"])
def test_a_job_replaces_its_own_output_and_not_the_others(cli, name):
    for first, second in (JOBS, JOBS[::-1]):
        Path(name).unlink(missing_ok=True)
        codes = [cli(job, MODEL, "in.jsonl", "--out", name).code for job in (first, first, second)]
        assert codes == [0, 0, 2]
        copy = shutil.copy(name, f"{first}.{name}")
        assert [cli(job, MODEL, "in.jsonl", "--out", copy).code for job in (second, first)] == [
            2,
            0,
        ]


@pytest.mark.parametrize(
    "edit",
    [
        lambda row: row["entities"][0].update(correct=True),
        lambda row: row["entities"].append({"start": 0, "end": 2, "label": "PER"}),
        lambda row: row.update(checked="yes"),
    ],
)
def test_elsewhere_an_output_that_a_person_has_added_to_is_theirs(cli, edit):
    cli("predict", MODEL, "in.jsonl", "--out=out.jsonl")
    [first], [second] = read_jsonl(Path("out.jsonl")), read_jsonl(Path("out.jsonl"))
    edit(second)
    write_jsonl(Path("copy.jsonl"), [first, second])
    assert cli("predict", MODEL, "in.jsonl", "--out=copy.jsonl").code == 2


@pytest.mark.parametrize(("job", "out"), [("predict", "o.csv"), ("redact", "o.txt")])
def test_an_output_that_was_corrected_in_place_is_kept(cli, job, out):
    Path("a.txt").write_text("to the A now")
    cli(job, MODEL, "a.txt", "--out", out)
    Path(out).write_bytes(Path(out).read_bytes().replace(b"PER", b"ORG"))
    assert cli(job, MODEL, "a.txt", "--out", out).code == 2


def test_a_placeholder_does_not_make_a_text_ours(cli):
    Path("a.txt").write_text("to the A now")
    Path("contract.txt").write_text("[PER] pays [REDACTED].")
    assert cli("redact", MODEL, "a.txt", "--out=contract.txt").code == 2


def test_a_recall_goal_is_not_lost_to_another_calibration(cli):
    shutil.copytree(STORED / "recall-goal", "goal")
    result = cli("calibrate", MODEL, "--data", STORED / "dev.jsonl", "--out=goal")
    assert (result.code, "has a recall goal" in result.err) == (2, True)


def test_a_masked_corpus_is_not_read_with_its_old_offsets(cli):
    cli("redact", MODEL, STORED / "dev.jsonl", "--out=masked.jsonl")
    result = cli("evaluate", MODEL, "--data=masked.jsonl")
    assert (result.code, "`redact` masked this text" in result.err) == (2, True)


def test_tasks_are_replaced_until_they_are_answered(cli):
    command = ["predict", MODEL, "in.jsonl", "--out=out.jsonl", "--review=tasks.json"]
    assert [cli(*command).code, cli(*command).code] == [0, 0]
    [task] = json.loads(Path("tasks.json").read_text())
    Path("tasks.json").write_text(json.dumps([task | {"annotations": []}]))
    assert cli(*command).code == 2


@pytest.mark.parametrize(
    ("job", "empty", "out"),
    [("predict", "in.jsonl", "o.jsonl"), ("redact", "in.csv", "o.csv"), ("redact", "in", "o.txt")],
)
def test_an_empty_input_replaces_no_output(cli, job, empty, out):
    Path("good.txt").write_text("to the A now")
    cli(job, MODEL, "good.txt", "--out", out)
    before = Path(out).read_bytes()
    Path(empty).write_text("\n")
    result = cli(job, MODEL, empty, "--out", out)
    assert (result.code, "is empty" in result.err, Path(out).read_bytes()) == (2, True, before)


@pytest.mark.parametrize(("given", "written"), [(0o600, 0o600), (0o640, 0o640), (0o666, 0o644)])
def test_outputs_are_no_more_open_than_their_source(cli, source, given, written):
    source.chmod(given)
    cli("predict", MODEL, source, "--out=out.jsonl", "--review=tasks.json")
    assert mode(Path("out.jsonl")) == mode(Path("tasks.json")) == written
    source.chmod(0o600)
    cli("predict", MODEL, source, "--out=out.jsonl")
    assert mode(Path("out.jsonl")) == 0o600


@pytest.mark.parametrize("closed", ["a", "a/b", "a/b/in.txt"])
def test_a_closed_folder_above_or_file_inside_counts_too(cli, closed):
    Path("a/b").mkdir(parents=True)
    Path("a/b/in.txt").write_text("to the A now")
    Path(closed).chmod(0o700)
    assert cli("predict", MODEL, "a/b", "--out=out.jsonl").code == 0
    assert mode(Path("out.jsonl")) == 0o600


def test_what_a_kill_would_leave_is_private(cli, source, monkeypatch):
    source.chmod(0o600)
    folder, seen = Path(".out.jsonl.partial"), []
    monkeypatch.setattr(
        Redacting, "close", lambda _: seen.extend(map(mode, [folder, folder / "draft"]))
    )
    cli("redact", MODEL, source, "--out=out.jsonl")
    assert seen == [0o700, 0o600]


@pytest.mark.parametrize("job", JOBS)
def test_incomplete_output_exits_with_1_and_keeps_the_good_rows(cli, source, job):
    source.write_text('{"text": "now"}\n{"text"\n' * 5 + "{}\n")
    assert cli(job, MODEL, source, "--out=out.jsonl").code == 1
    assert [row.get("text") for row in read_jsonl(Path("out.jsonl"))] == ["now", None] * 5 + [None]
    assert cli(job, MODEL, source, "--out=out.jsonl", "--max-bad-rows=6").code == 0


def test_hidden_folders_and_files_are_counted(cli):
    for name in ("f/.old/a.txt", "f/b/.new/a.txt", "f/b/.c.txt", "f/.DS_Store", "f/d.txt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("now")
    result = cli("predict", MODEL, "f", "--out=out.jsonl")
    assert "2 hidden folders and 1 hidden file in f" in result.err
    assert "Wrote 1 row to" in result.err


def test_an_output_holds_what_its_name_says(cli):
    for options in (["--out=new/"], ["--out=out.jsonl", "--review=new/"]):
        result = cli("predict", MODEL, "in.jsonl", *options)
        assert (result.code, "names a folder" in result.err) == (2, True)
    assert not Path("new").exists()
    cli("predict", MODEL, "in.jsonl", "--out=x.json")
    assert [row["id"] for row in json.loads(Path("x.json").read_text())] == [1]
    cli("redact", MODEL, "in.jsonl", "--out=f.tsv.masked.csv")
    header = next(csv.reader(Path("f.tsv.masked.csv").read_text("utf-8-sig").splitlines()))
    assert header == ["id", "text", "redactions", "model", "error"]


def test_raw_scores_are_called_uncalibrated(cli, checkpoint):
    for out in ("out.jsonl", "out.parquet", "out.parquet"):
        result = cli("predict", checkpoint, "in.jsonl", "--out", out)
        assert (result.code, "is uncalibrated" in result.err) == (0, True)
    assert read_jsonl(Path("out.jsonl"))[0]["calibrated"] is False
    assert pq.read_table("out.parquet")["calibrated"].to_pylist() == [False]
    reply = cli("extract", "--model", checkpoint, "--json", "Ann")
    assert json.loads(reply.out)["calibrated"] is False

    again = cli("predict", MODEL, "out.jsonl", "--out=-")
    assert "calibrated" not in again.out + again.err
