"""Two commands at once, full disks, kills and damaged files."""

import json
import subprocess
import sys

import pytest

from surespan import Extractor
from surespan.io.files import atomic_directory
from surespan.training.engine.callbacks import BestEpoch
from surespan.training.engine.checkpoints import working_on
from tests.support import DEV, ROOT, TRAIN
from tests.support.retraining import command, run_and_kill


@pytest.fixture
def training(encoder, tmp_path):
    data = ["--train", DEV, "--dev", TRAIN, "--model", encoder, "--out", tmp_path / "run"]
    return ["train", *data, "--epochs", "1", "--set", "checkpoint_minutes=0"]


def test_one_out_takes_one_training(cli, training, tmp_path):
    with working_on(tmp_path / "run"):
        result = cli(*training)
    assert (result.code, "another command is training" in result.err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_is_bad_input_and_no_failed_gate(training):
    # Without -B, the limit would cut a library's .pyc file short, and break every later import.
    limited = ["sh", "-c", 'ulimit -f 100; exec "$@"', "-", sys.executable, "-Bm", "surespan"]
    result = subprocess.run([*limited, *training], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 2
    assert "cannot write" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_a_damaged_checkpoint_is_left_for_a_new_start(cli, training, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(BestEpoch, "on_epoch_end", lambda *_, **__: sys.exit(9))
        assert cli(*training).code == 9
    [weights] = tmp_path.glob("run.training/*/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    result = cli(*training, "--resume")
    assert (result.code, "is damaged, so training starts" in result.err) == (0, True)


def test_a_killed_commands_draft_goes_and_a_running_ones_stays(cli, bundle, tmp_path):
    arguments = ["calibrate", bundle, "--data", DEV, "--method", "none", "--out", tmp_path / "out"]
    assert run_and_kill(command, *arguments, at=r"draft-\w+/surespan\.json$")
    [abandoned] = filter(lambda path: path.is_dir(), tmp_path.iterdir())
    with atomic_directory(tmp_path / "out") as running:
        assert not abandoned.exists()
        assert cli(*arguments).code == 0
        assert running.exists()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_changed_digit_is_announced_and_other_line_ends_are_not(bundle, copy, caplog):
    path = copy(bundle) / "surespan.json"
    content = json.loads(path.read_bytes())
    path.write_text(json.dumps(content, indent=1, sort_keys=True), newline="\r\n")
    Extractor.load(path.parent)
    assert "edited" not in caplog.text
    content["calibration"]["temperature"] += 1
    path.write_text(json.dumps(content))
    Extractor.load(path.parent)
    assert "was edited or damaged" in caplog.text


def test_a_bundle_with_a_truncated_manifest_can_be_made_again(cli, traced_run, bundle, copy):
    folder = copy(bundle)
    (folder / "surespan.json").write_bytes((bundle / "surespan.json").read_bytes()[:99])
    assert "make it again" in cli("extract", "Rio", "--model", folder).err
    arguments = ("export", traced_run, "--data", DEV, "--precision", "fp32", "--out", folder)
    (folder / "notes.txt").touch()
    assert "notes.txt" in cli(*arguments).err
    (folder / "notes.txt").unlink()
    # Nothing says any more which model this was.
    assert "--overwrite" in cli(*arguments).err
    assert cli(*arguments, "--overwrite").code == 0
