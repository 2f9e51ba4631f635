"""Hugging Face checkpoints: which are refused, and how others read a run that is saved from one."""

import json

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from surespan import Extractor, InputError
from surespan.artifacts.locate import locate
from surespan.backends import pytorch
from surespan.confidence import Calibration
from surespan.pipelines.save import save_artifact
from surespan.records import Fingerprint
from surespan.text.pieces import PieceTokenizer
from tests.support import edit_json, tiny

TEXT = "Maria Keller joined Siemens"


def with_tensors(folder, *names):
    file = folder / "model.safetensors"
    save_file(load_file(file) | {name: torch.ones(2) for name in names}, file, {"format": "pt"})
    return folder


@pytest.mark.parametrize(
    "name",
    [
        "crf.transitions",
        "bilstm.weight_ih_l0",
        "pre_classifier.weight",
        "bert.encoder.layer.0.output.adapters.ner.down.weight",
    ],
)
def test_trained_weights_that_would_be_dropped_are_refused(checkpoint, copy, caplog, name):
    folder = with_tensors(copy(checkpoint), name)
    with pytest.raises(InputError, match=f"{name}.*answers would be wrong"):
        Extractor.load(folder)
    # Its encoder can still be trained under a new head.
    pytorch.load_model(locate(folder), tags=["O", "B-X", "I-X"])
    assert name in caplog.text


def test_weights_that_no_tag_depends_on_are_passed_over(checkpoint, copy, caplog):
    names = ["bert.pooler.dense.weight", "cls.predictions.bias", "cls.seq_relationship.weight"]
    names += ["lm_head.dense.weight", "bert.embeddings.position_ids", "loss_fct.weight"]
    loaded = Extractor.load(with_tensors(copy(checkpoint), *names))
    assert loaded.model_id == Extractor.load(checkpoint).model_id
    assert "no place" not in caplog.text


def test_more_tokens_than_embeddings_are_refused_if_a_text_could_give_them(checkpoint, copy):
    folder = copy(checkpoint)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    size = len(tokenizer)
    tokenizer.add_tokens(["Zorblax"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    texts = ["Ann joined Zorblax."]
    assert Extractor.load(folder).extract(texts) == Extractor.load(checkpoint).extract(texts)
    tokenizer.add_tokens(["Quuxcorp"])
    tokenizer.save_pretrained(folder)
    with pytest.raises(InputError, match=f"{size + 2} tokens, but embeddings for only {size}"):
        Extractor.load(folder)


def test_only_a_fit_makes_a_checkpoint_calibrated(checkpoint):
    raw = Extractor.load(checkpoint).manifest
    assert not raw.is_calibrated
    assert raw.changed(calibration=Calibration(method="temperature", temperature=2)).is_calibrated
    judged = Fingerprint(sha256="0", examples=500, entities=900)
    assert raw.changed(data={"calibration": judged}).is_calibrated


@pytest.fixture(scope="module")
def roberta(tmp_path_factory):
    return tiny.save_checkpoint(tmp_path_factory.mktemp("roberta"), "roberta")


@pytest.mark.parametrize("kind", ["TokenizersBackend", "RobertaTokenizer"])
def test_transformers_reads_a_saved_roberta_as_we_do(roberta, copy, tmp_path, kind):
    folder = copy(roberta)
    marks = {"tokenizer_class": kind, "bos_token": "[CLS]", "eos_token": "[SEP]"}
    edit_json(folder / "tokenizer_config.json", lambda config: config.update(marks))
    ours = Extractor.load(folder)
    save_artifact(ours, locate(folder), tmp_path / "run")
    assert json.loads((tmp_path / "run" / "tokenizer_config.json").read_text())["add_prefix_space"]
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "run")
    read = theirs(TEXT, return_offsets_mapping=True)
    assert [read["input_ids"]] == [list(row) for row in ours.encode([TEXT]).rows]
    assert read["offset_mapping"][1][0] == 0
    assert Extractor.load(tmp_path / "run").extract([TEXT]) == ours.extract([TEXT])


@pytest.fixture(scope="module")
def before_and_after(roberta):
    loaders = (pytorch.load_tokenizer, pytorch.load_tagging_tokenizer)
    return [
        PieceTokenizer(pytorch.with_offsets(load(locate(roberta))).to_str()) for load in loaders
    ]


@given(st.text("aMé1'.", min_size=1), st.text("東京都に行くー𠮷", min_size=1))
def test_the_prefix_space_changes_none_of_our_pieces(before_and_after, word, run):
    before, after = before_and_after
    assert before.pieces(word) == after.pieces(word)
    assert before.divide(run) == after.divide(run)
