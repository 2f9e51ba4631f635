import os
import subprocess
import sys

import pytest

from surespan.eval.bench.server import free_port
from surespan.serving import startup
from surespan.serving.sources import Source, as_setting, read_sources
from tests.support import ROOT


@pytest.mark.parametrize(
    ("program", "setting", "message"),
    [("surespan", {}, "is damaged"), ("bentoml", {"SURESPAN_PRECISION": "int8"}, "no precision")],
)
def test_an_unusable_model_stops_the_server_with_one_message(
    bundle, copy, tmp_path, program, setting, message
):
    folder, scratch = copy(bundle), tmp_path / "scratch"
    scratch.mkdir()
    if not setting:
        (folder / "model.onnx").write_bytes(b"")
    address = ["--host", "127.0.0.1", "--port", str(free_port())]
    result = subprocess.run(
        [sys.executable, "-m", program, "serve", *address],
        cwd=ROOT,
        env={**os.environ, "SURESPAN_MODEL": str(folder), "TMPDIR": str(scratch), **setting},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 2
    assert "Traceback" not in result.stdout + result.stderr
    assert result.stderr.count("error: ") == result.stderr.splitlines()[-1].count(message) == 1
    assert not list(scratch.glob("surespan-*"))


def test_on_windows_a_failed_worker_prints_the_reason_itself(tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(os, "kill", lambda *_: None)
        patch.setattr(os, "_exit", lambda _: None)
        startup._stop_server(os.getpid(), tmp_path, "it is damaged")
    assert capsys.readouterr().err == "error: it is damaged\n"


def test_no_folder_takes_the_built_in_models_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("default", "models/default"):
        (tmp_path / folder).mkdir(parents=True)
    for named in ([], ["default"], ["news=default"]):
        assert [source.model for source in read_sources(named)] == ["default"]
    [folder] = read_sources(["./default"])
    assert read_sources([as_setting([folder])]) == [Source("default", str(tmp_path / "default"))]


def test_plain_bentoml_reports_no_usage_either(service, monkeypatch):
    from bentoml._internal.utils.analytics.usage_stats import do_not_track

    monkeypatch.delenv("BENTOML_DO_NOT_TRACK")
    do_not_track.cache_clear()
    assert not do_not_track()
    service()
    assert do_not_track()
