"""Uploading to a stand-in for the hub."""

import pytest
from huggingface_hub import ModelCard

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest
from surespan.eval.model_card import hub_card
from surespan.pipelines.calibrate import calibrate
from surespan.pipelines.push import push
from tests.support import DEV, RELEASED, TRAIN
from tests.support.hub import COMMIT

TEXTS = ["Maria Keller joined Siemens in Munich."]


def test_a_pushed_bundle_is_private_and_loads_by_its_name(hub, cli, bundle, copy, on_onnx):
    folder = copy(bundle)
    (folder / "customers.csv").write_text("Maria Keller")
    done = cli("push", folder, "ner")
    assert done.code == 0, done.err
    assert f"(private). Load it as me/ner@{COMMIT}" in done.out
    sent = {".gitattributes", "README.md", "surespan.json", *on_onnx.manifest.files}
    assert (set(hub.repos["me/ner"]), hub.public) == (sent, set())
    again = Extractor.load(f"me/ner@{COMMIT}")
    assert (again.model_id, again.extract(TEXTS)) == (on_onnx.model_id, on_onnx.extract(TEXTS))

    card = ModelCard(hub.repos["me/ner"]["README.md"].decode())
    assert card.data.pipeline_tag == "token-classification"
    f1 = f"{100 * on_onnx.manifest.training.best.dev_f1:.2f}"
    for fact in (on_onnx.model_id, "LOC, MISC, ORG, PER", f1, "| fp32 |", 'load("me/ner")'):
        assert fact in card.text
    assert str(folder.parent) not in card.content


def test_a_later_push_leaves_no_weights_of_the_earlier(hub, run, bundle):
    push(run, "acme/ner")
    hub.repos["acme/ner"]["NOTES.md"] = b"ours"
    push(bundle, "acme/ner")
    assert {"model.onnx", "NOTES.md"} <= set(hub.repos["acme/ner"])
    assert "model.safetensors" not in hub.repos["acme/ner"]


def test_nothing_goes_to_a_public_repository_unasked(hub, run, bundle):
    assert not push(run, "acme/ner", public=True).private
    before = dict(hub.repos["acme/ner"])
    with pytest.raises(InputError, match=r"acme/ner is public.* Add --public"):
        push(bundle, "acme/ner")
    assert hub.repos["acme/ner"] == before


def test_a_private_repository_is_not_opened(hub, run):
    push(run, "acme/ner")
    assert push(run, "acme/ner", public=True).private


def test_hashes_of_training_names_are_never_public(hub, run, tmp_path):
    calibrate(run, data=DEV, out=tmp_path / "seen", seen_in=TRAIN, method="span")
    with pytest.raises(InputError, match="hashes of the names"):
        push(tmp_path / "seen", "acme/ner", public=True)
    assert not hub.repos


def test_another_model_is_replaced_only_when_asked(hub, run):
    hub.repos["acme/ner"] = {"README.md": b"theirs", "pytorch_model.bin": b"theirs"}
    with pytest.raises(InputError, match=r"did not put there \(README.md.* --overwrite"):
        push(run, "acme/ner")
    push(run, "acme/ner", overwrite=True)
    assert "pytorch_model.bin" not in hub.repos["acme/ner"]


def test_what_cannot_be_pushed_is_explained(hub, cli, run, checkpoint):
    assert "not a run or a bundle" in cli("push", checkpoint, "acme/ner").err
    assert "Write it as org/name" in cli("push", run, "https://example.org/a/b").err
    hub.read_only = True
    done = cli("push", run, "acme/ner")
    assert (done.code, "HF_TOKEN" in done.err) == (2, True)


def test_a_card_keeps_a_label_as_text_and_describes_an_old_model():
    manifest = read_manifest(RELEASED / "mrc-bundle")
    label = "<img src=x>|[a](b)"
    renamed = manifest.changed(labels=[label], descriptions={label: "any"})
    card = hub_card("acme/ner", renamed)
    assert "<img" not in card
    assert "[a](b)" not in card
    assert "| int8 |" in card
