"""Finding a model by its name: built in, in a folder, or on a stand-in for the hub."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from surespan import Extractor, InputError
from surespan.artifacts import locate as locating
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import locate
from surespan.errors import whole_message
from tests.support import RELEASED, ROOT
from tests.support.hub import COMMIT

DEFAULT_REPO = "dslim/bert-base-NER"


@pytest.mark.parametrize(
    ("repo", "cause"), [("org/gated", "is restricted"), ("org/private", "Invalid username")]
)
def test_a_gated_or_private_model_says_how_to_get_access(hub, repo, cause):
    hub.repos["org/gated"] = {"config.json": b"{}"}
    hub.gated.add("org/gated")
    with pytest.raises(InputError, match=rf"401.*{cause}.*HF_TOKEN"):
        locate(repo)


def test_a_quoted_error_keeps_its_advice_and_no_secret():
    lines = ["Failed at https://ann:secret@host/a?X-Sig=secret", *["a frame"] * 999, "Set TOKEN."]
    message = whole_message(OSError("\x1b[96m" + "\n".join(lines)))
    assert message.startswith("Failed at https://host/a a frame")
    assert message.endswith("a frame Set TOKEN.")
    assert len(message) < 1300


def test_a_cascade_is_downloaded_whole_and_then_opens_offline(hub, monkeypatch):
    run = RELEASED.with_name("v2") / "cascade-run"
    hub.add("org/cascade", run)
    hub.repos["org/cascade"]["notes.json"] = b"{}"
    found = locate("org/cascade")
    assert read_manifest(found.folder) == read_manifest(run)
    assert "student.safetensors" in hub.sent
    assert "notes.json" not in hub.sent
    assert found.origin.revision == COMMIT
    hub.repos.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert locate("org/cascade") == found


@pytest.mark.parametrize(
    ("offered", "taken"),
    [
        (["pytorch_model.bin", "model.safetensors", "model.onnx"], ["model.safetensors"]),
        (["pytorch_model.bin", "old/model.safetensors"], ["pytorch_model.bin"]),
    ],
)
def test_one_form_of_a_checkpoints_weights_is_downloaded(hub, offered, taken):
    hub.repos["org/model"] = {own: own.encode() for own in ["config.json", *offered, "vocab.txt"]}
    locate("org/model")
    assert hub.sent == ["config.json", "vocab.txt", *taken]


@pytest.mark.parametrize("model", ["bert-base-ner", DEFAULT_REPO])
def test_a_cache_that_cannot_be_written_is_named(hub, tmp_path, model):
    hub.add(DEFAULT_REPO, RELEASED / "encoder")
    hub.repos[DEFAULT_REPO]["vocab.txt"] = b"a"
    # Permissions would not stop root.
    (tmp_path / "hf").write_text("a file")
    with pytest.raises(InputError, match="Set HF_HOME") as refused:
        locate(model)
    assert "connection" not in str(refused.value)


@pytest.mark.parametrize(
    ("files", "message"), [([], "could not be fetched"), (["model.safetensors"], "is damaged")]
)
def test_a_failed_download_says_why_and_leaves_no_bundle(hub, tmp_path, files, message):
    hub.repos[DEFAULT_REPO] = {name: name.encode() for name in ["vocab.txt", *files]}
    with pytest.raises(InputError, match=message):
        locate("bert-base-ner")
    assert not list((tmp_path / "cache").glob("*bert-base-ner*"))


@pytest.mark.parametrize("model", ["bert-base-ner", DEFAULT_REPO])
def test_ctrl_c_stops_a_download(hub, tmp_path, model):
    names = ["config.json", "vocab.txt", "model.safetensors"]
    hub.repos[DEFAULT_REPO], hub.endless = {name: name.encode() for name in names}, names[-1]
    command = [sys.executable, "-m", "surespan", "extract", "--model", model, "Ann left."]
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=os.environ | {"HF_HUB_DOWNLOAD_TIMEOUT": "600"},
        stderr=subprocess.PIPE,
        # A suite that runs in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            assert hub.stalled.wait(120)
            child.send_signal(signal.SIGINT)
            _, said = child.communicate(timeout=60)
        finally:
            child.kill()
    assert child.returncode == 130
    assert b"Traceback" not in said
    assert not list((tmp_path / "cache").glob("*bert-base-ner*"))


@pytest.mark.parametrize("graph", ["model.onnx", "model_quantized.onnx", "onnx/model.onnx"])
def test_a_foreign_onnx_tagger_is_told_to_give_its_checkpoint(hub, tmp_path, graph):
    (tmp_path / "theirs" / "onnx").mkdir(parents=True)
    shutil.copy(RELEASED / "tagger-bundle" / "config.json", tmp_path / "theirs")
    shutil.copy(RELEASED / "tagger-bundle" / "model.onnx", tmp_path / "theirs" / graph)
    hub.repos["org/theirs"] = {"config.json": b"{}", graph: b"graph"}
    for model in (tmp_path / "theirs", "org/theirs"):
        with pytest.raises(InputError, match=r"checkpoint that (it|the graph) was made from"):
            Extractor.load(model)


def test_a_built_in_name_wins_over_a_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(locating, "built_bundle", lambda _: RELEASED / "tagger-bundle")
    shutil.copytree(RELEASED / "mrc-bundle", "default")
    assert Extractor.load("default").manifest.head == "tagger"
    assert "./default" in caplog.text
    for folder in ("./default", "default/", Path("default")):
        assert locate(folder).folder.resolve() == tmp_path / "default"

    pickled = pickle.dumps(Extractor.load(Path("default")))
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    (tmp_path / "default").rename("default")
    assert pickle.loads(pickled).manifest.head == "mrc"
