"""What `evaluate` and `calibrate` may replace, and who may read it."""

import pytest

from surespan import Extractor
from surespan.confidence.preset import PRESET
from surespan.eval.report import REPORT
from tests.support import DEV, RELEASED, mode


@pytest.mark.parametrize("option", ["--report", "--diagram", "--save-preset"])
def test_a_file_replaces_only_its_own_kind(cli, bundle, tmp_path, option):
    few, target = tmp_path / "few.jsonl", tmp_path / "target"
    # One document takes no resampling.
    few.write_text(DEV.read_text().splitlines()[0])
    command = ["evaluate", bundle, "--data", few, option]
    if option == "--save-preset":
        command = ["calibrate", bundle, "--data", few, "--out", tmp_path / "new", option]
    for other in (DEV, bundle / "surespan.json"):
        target.write_bytes(other.read_bytes())
        result = cli(*command, target)
        assert (result.code, target.read_bytes()) == (2, other.read_bytes())
        assert "--overwrite" in result.err
    assert "names a folder" in cli(*command, f"{tmp_path}/folder/").err
    assert cli(*command, target, "--overwrite").code == 0
    assert cli(*command, target).code == 0


def test_released_outputs_are_of_their_kind():
    assert REPORT.matches(RELEASED / "nightly" / "report.html")
    assert PRESET.matches(RELEASED / "preset.json")


def test_a_report_is_no_more_open_than_its_data(cli, bundle, tmp_path):
    data, report = tmp_path / "dev.jsonl", tmp_path / "report.html"
    data.write_text(DEV.read_text().splitlines()[0])
    data.chmod(0o600)
    assert cli("evaluate", bundle, "--data", data, "--report", report).code == 0
    assert mode(report) == 0o600


def test_calibrating_replaces_no_other_model(cli, bundle, on_onnx, copy, tmp_path):
    other, preset = copy(RELEASED / "tagger-bundle"), tmp_path / "preset.json"
    on_onnx.manifest.preset().write(preset)
    its_id = Extractor.load(other).model_id
    for source in (["--data", DEV], ["--preset", preset]):
        result = cli("calibrate", bundle, *source, "--out", other)
        assert result.code == 2
        assert "holds another model" in result.err
    assert Extractor.load(other).model_id == its_id
    command = ["calibrate", bundle, "--preset", preset, "--out", other]
    assert cli(*command, "--overwrite").code == 0
    assert cli(*command).code == 0
    assert Extractor.load(other).model_id == on_onnx.model_id
