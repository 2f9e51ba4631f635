import copy
import logging

import numpy as np
import pytest
import torch

from surespan import Example, Extractor, InputError, Span
from surespan.artifacts.locate import locate
from surespan.backends.pytorch import model_of
from surespan.backends.pytorch.student import load_student, save_student
from surespan.corpus import read_corpus
from surespan.eval.evaluate import evaluate
from surespan.pipelines.distill import distill
from surespan.training.distill import distilling
from surespan.training.distill.config import DistillConfig
from surespan.training.distill.student import fold_embeddings, new_student
from surespan.training.distill.teacher import CachedTeacher
from surespan.training.distill.texts import Rewriter, completed
from surespan.training.engine.callbacks import BestEpoch
from tests.support import DEV, RELEASED, TRAIN, edit_json, mode, read_jsonl, tiny, write_jsonl
from tests.support.pickles import Planted

QUICK = DistillConfig(sentences=320, epochs=2, checkpoint_minutes=0)


def test_the_student_learns_and_the_teacher_is_kept_whole(cascade, on_onnx):
    corpus = read_corpus(DEV)
    alone = cascade.changed(routing={"threshold": None})
    ours, theirs = (evaluate(side, corpus, resamples=0).overall.f1 for side in (alone, on_onnx))
    assert ours > theirs / 2
    assert cascade.manifest.weights_sha256 == on_onnx.manifest.weights_sha256
    assert len({alone.model_id, cascade.model_id, on_onnx.model_id}) == 3


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta"])
def test_a_piece_starts_from_the_students_vector_for_its_spelling(architecture, tmp_path):
    """With one tokenizer on both sides, that is the vector of the same piece."""
    teacher = Extractor.load(tiny.save_checkpoint(tmp_path / "teacher", architecture))
    base = locate(tiny.save_checkpoint(tmp_path / "base", architecture, seed=1))
    student = new_student(base, teacher, model_of(teacher.backend))
    fold_embeddings(student)
    original = model_of(Extractor.load(base).backend).get_input_embeddings().weight
    rows = teacher.encode(read_corpus(DEV).texts).rows
    used = torch.tensor([piece for row in rows for piece in row])
    same = torch.isclose(student.get_input_embeddings().weight[used], original[used]).all(dim=1)
    assert same.float().mean() > 0.9


def test_new_sentences_keep_what_lies_between_the_names():
    [source] = [example for example in read_corpus(TRAIN).examples if example.entities][:1]
    new = Rewriter([source], ["Zed", "Quill"], seed=0).new_texts(20)
    ending = source.text[max(span.end for span in source.entities) :].casefold()
    assert len({*new, source.text}) == 21
    assert all(text.casefold().endswith(ending) for text in new)


def test_a_student_whose_padding_lies_past_the_teachers_vocabulary(on_pytorch, tmp_path):
    base = tiny.save_checkpoint(tmp_path / "base", "modernbert", tags=None)
    teacher_model = copy.deepcopy(model_of(on_pytorch.backend))
    teacher_model.resize_token_embeddings(200)
    edit_json(base / "config.json", lambda config: config.update(pad_token_id=300))
    student = new_student(locate(base), on_pytorch, teacher_model)
    fold_embeddings(student)
    save_student(student, tmp_path)
    assert load_student(locate(tmp_path)).config.vocab_size == 200


def test_the_teacher_decides_on_labels_that_the_gold_lacks():
    gold = Example("Ann Lee of Acme met Bo", (Span(0, 7, "PER"),))
    found = Example(gold.text, (Span(4, 7, "ORG"), Span(11, 15, "ORG"), Span(20, 22, "PER")))
    assert completed(gold, found, {"PER"}).entities == (Span(0, 7, "PER"), Span(11, 15, "ORG"))


def test_with_no_labels_it_reports_agreement(cli, cascade_run, small, tmp_path):
    """The teacher here has had a student before, which must stay as it is."""
    texts, out = tmp_path / "texts.txt", tmp_path / "out"
    texts.write_text("\n\n".join(read_corpus(TRAIN).texts), encoding="utf-8")
    options = ("--student", small, "--set", "sentences=300", "--set", "epochs=1")
    result = cli("distill", cascade_run, "--texts", texts, "--out", out, *options)
    assert result.code == 0, result.err
    assert "is not F1" in result.out
    assert "minutes" in result.err
    old, new = (Extractor.load(run).manifest for run in (cascade_run, out))
    assert old.weights_sha256 == new.weights_sha256
    assert old.cascade.student_sha256 != new.cascade.student_sha256
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "texts.txt"]


def test_a_stopped_run_goes_on_to_the_same_student(run, small, tmp_path, monkeypatch, caplog):
    options = {"texts": TRAIN, "student": small, "config": QUICK}
    whole = distill(run, out=tmp_path / "whole", **options).manifest
    end_epoch = BestEpoch.on_epoch_end

    def stopping(self, *arguments, **more):
        if self.epochs:
            raise KeyboardInterrupt
        return end_epoch(self, *arguments, **more)

    with monkeypatch.context() as patch:
        patch.setattr(BestEpoch, "on_epoch_end", stopping)
        with pytest.raises(KeyboardInterrupt):
            distill(run, out=tmp_path / "stopped", **options)
    # Its outputs are cached, so the teacher is only timed.
    monkeypatch.setattr(CachedTeacher, "run", lambda *_: [np.array(None)])
    caplog.set_level(logging.INFO, "surespan")
    caplog.clear()
    resumed = distill(run, out=tmp_path / "stopped", resume=True, **options).manifest
    assert "Epoch 1:" not in caplog.text
    assert resumed.cascade.student_sha256 == whole.cascade.student_sha256


def test_what_must_stay_unseen_is_left_out(run, small, tmp_path, monkeypatch):
    texts = [*read_corpus(TRAIN).texts, *read_corpus(DEV).texts]
    write_jsonl(tmp_path / "texts.jsonl", [{"text": text} for text in [*texts, "Only Ann is new."]])

    def stop(_teacher, _base, material, *_, **__):
        raise LookupError(material.sentences, material.gold)

    monkeypatch.setattr(distilling, "train_student", stop)
    options = {"dev": DEV, "unseen": [TRAIN], "student": small, "out": tmp_path / "out"}
    both = {"text": f"So it goes.\n\n{texts[-1]}", "entities": []}
    options["train"] = write_jsonl(tmp_path / "train.jsonl", [both])
    with pytest.raises(LookupError) as stopped:
        distill(run, texts=tmp_path / "texts.jsonl", **options)
    assert stopped.value.args == (["Only Ann is new."], [])


def test_it_replaces_only_a_cascade_of_the_same_job(run, cascade_run, small, tmp_path, monkeypatch):
    def stop(*_, **__):
        raise LookupError("training began")

    monkeypatch.setattr(distilling, "train_student", stop)
    other = write_jsonl(tmp_path / "other.jsonl", read_jsonl(TRAIN)[1:])
    same = {"model": run, "texts": TRAIN, "student": small, "dev": DEV, "out": cascade_run}
    for change in ({"texts": other}, {"student": run}, {"out": run}):
        with pytest.raises(InputError, match="holds another model"):
            distill(**same | change)
    for change in ({}, {"model": cascade_run}, {"out": run, "overwrite": True}):
        with pytest.raises(LookupError, match="training began"):
            distill(**same | change)


def test_the_teachers_cache_is_as_private_as_its_texts_and_runs_no_code(on_pytorch, tmp_path):
    (texts := tmp_path / "texts.txt").touch(mode=0o600)
    teacher = CachedTeacher(on_pytorch, tmp_path, sources=[texts], mixed=False)
    list(teacher.chunks(["Ann left."]))
    [cached] = tmp_path.glob("teacher-*.npy")
    assert mode(cached) == 0o600
    np.save(cached, np.array([Planted(tmp_path / "marker")]))
    with pytest.raises(InputError, match="holds more than numbers"):
        list(teacher.chunks(["Ann left."]))
    assert not (tmp_path / "marker").exists()


def test_refusals(run, bundle, small, tmp_path):
    (tmp_path / "few.txt").write_text("Ann left.")
    for model, texts, message in [
        (RELEASED / "mrc-run", TRAIN, "MRC head"),
        (bundle, TRAIN, "Give the run"),
        (run, tmp_path / "few.txt", "1 distinct sentences"),
        (run, DEV, "must stay unseen"),
    ]:
        with pytest.raises(InputError, match=message):
            distill(model, texts=texts, dev=DEV, student=small, out=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["few.txt"]
