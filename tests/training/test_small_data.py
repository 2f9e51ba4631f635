import random
import re

import pytest
import torch

from surespan import Example, Extractor, InputError, Span
from surespan.artifacts.history import Epoch
from surespan.artifacts.locate import locate
from surespan.backends import pytorch
from surespan.calibration import prior
from surespan.calibration.labels import fit_labels
from surespan.confidence import Calibration
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.corpus.dev_set import epoch_sample, hold_out
from surespan.eval.evaluate import evaluate
from surespan.eval.metrics import judge
from surespan.pipelines.train import train
from surespan.spans import Entity
from surespan.training import trainer
from surespan.training.assessment import log_assessment
from surespan.training.config import TrainConfig
from surespan.training.defaults import with_defaults
from surespan.training.engine.callbacks import BestEpoch
from surespan.training.engine.updates import EpochBatches
from surespan.training.rows import make_rows
from surespan.training.start import Start
from surespan.training.untrained import untrained
from tests.support import DEV, TRAIN, tiny

PATHS = {"train": "a", "model": "m", "out": "o"}
ENCODER = Start(None, None, None, labels=())


def people(count, label="PER"):
    texts = [f"Ann{number} left early." for number in range(count)]
    return [Example(text, (Span(0, text.index(" "), label),)) for text in texts]


def sized(examples, **given):
    return with_defaults(TrainConfig(**PATHS, **given), ENCODER, Corpus("data", examples))


@pytest.mark.parametrize(("sentences", "batch"), [(5, 8), (100, 8), (500, 16), (1900, 32)])
def test_a_small_corpus_gets_enough_updates(sentences, batch):
    config = sized(people(sentences))
    assert (config.epochs * config.steps_per_epoch, config.batch_size) == (300, batch)
    assert config.augment == ("mr",)


def test_size_is_counted_in_sentences_and_a_large_corpus_keeps_whole_passes():
    document = Example(" ".join(e.text for e in people(2000)), (Span(0, 4, "PER"),))
    assert sized([document]) == sized(people(2000)) == TrainConfig(**PATHS)


@pytest.mark.parametrize(
    "given",
    [
        {"batch_size": 32},
        {"augment": "none"},
        {"augment": "lwtr", "augment_size": 2},
        {"patience": 5, "lr": 0.3},
        {"steps_per_epoch": 7, "train_embeddings": True},
    ],
    ids=str,
)
def test_what_a_recipe_gives_is_kept(given):
    config, own = sized(people(100), **given), TrainConfig(**PATHS, **given)
    assert all(getattr(config, key) == getattr(own, key) for key in given)
    assert config.steps_per_epoch


def test_a_recipe_with_epochs_is_left_alone_and_so_is_work_started_without_short_ones():
    assert sized(people(100), epochs=5) == TrainConfig(**PATHS, epochs=5)
    plain, corpus = TrainConfig(**PATHS), Corpus("data", people(100))
    assert with_defaults(plain, ENCODER, corpus, started=plain.identity()) == plain
    short = with_defaults(plain, ENCODER, corpus)
    assert with_defaults(plain, ENCODER, corpus, started=short.identity()) == short != plain


def test_the_mrc_head_gets_as_many_passes_as_the_tagger():
    examples = people(50) + people(50, "LOC") + people(50, "ORG")
    tagger, mrc = sized(examples), sized(examples, head="mrc")
    assert (mrc.steps_per_epoch, mrc.augment_size) == (150, tagger.augment_size)


def test_naming_the_default_augmenter_changes_nothing():
    assert sized(people(100), augment="mr") == sized(people(100))


def test_a_few_sentences_with_entities_are_not_copied_without_end():
    empty = [Example(f"Nothing {number}.", ()) for number in range(192)]
    assert sized(people(8) + empty).augment_size == 1.8
    assert sized(people(10) + empty * 5).augment_size == 1.2


def test_a_search_over_the_steps_is_not_taken_for_one_of_whole_passes():
    plain, corpus = TrainConfig(**PATHS), Corpus("data", people(100))
    assert (
        with_defaults(plain, ENCODER, corpus, started={"search": {"steps_per_epoch": [9]}}).epochs
        == 6
    )


def test_mentions_are_not_replaced_where_each_label_has_only_one():
    assert sized(people(1) * 20).augment == ()


@pytest.mark.parametrize("seed", range(20))
def test_short_epochs_are_stretches_of_whole_passes(on_pytorch, seed):
    rng = random.Random(seed)
    rows = make_rows(on_pytorch, Corpus("data", people(rng.randint(1, 12))))[0]
    size, steps = rng.randint(1, 5), rng.randint(1, 7)

    def pieces(epochs, **options):
        batches = EpochBatches(rows, batch_size=size, seed=seed, **options)
        found = []
        for epoch in epochs:
            batches.plan_epoch(epoch)
            found += [batches[index]["input_ids"].tolist() for index in range(len(batches))]
        return found

    whole = pieces(range(3 * steps))
    assert pieces(range(3), steps_per_epoch=steps) == whole[: 3 * steps]
    assert pieces([2], steps_per_epoch=steps) == whole[2 * steps : 3 * steps]


def test_with_no_setting_a_hundred_sentences_give_a_model_and_a_dev_file(cli, encoder, tmp_path):
    write_corpus(people(100), data := tmp_path / "few.jsonl")
    done = cli("train", "--train", data, "--model", encoder, "--out", tmp_path / "run")
    assert done.code == 0
    order = ["Up to 300 updates", "This will take", "Epoch 1:", "The model .* dev F1 is"]
    assert re.search(".*".join(order), done.err, re.DOTALL), done.err
    model, held = Extractor.load(tmp_path / "run"), read_corpus(tmp_path / "run.held-out.jsonl")
    assert model.manifest.data["dev"] == held.fingerprint()
    assert model.manifest.data["train"].examples + len(held.examples) == 100
    assert evaluate(model, held, resamples=2).overall.f1 == 1


@pytest.mark.parametrize(
    ("settings", "frozen"),
    [
        ({}, False),
        ({"train_embeddings": False}, True),
        ({"steps_per_epoch": 2}, True),
        ({"steps_per_epoch": 2, "train_embeddings": True}, False),
    ],
)
def test_a_short_run_leaves_a_large_table_of_embeddings_alone(
    train_small, encoder, tmp_path, monkeypatch, settings, frozen
):
    def table(folder):
        return pytorch.load_model(locate(folder), tags=["O"]).get_input_embeddings().weight

    monkeypatch.setattr("surespan.training.untrained._LARGE_TABLE", 100)
    train_small(**settings)
    assert torch.equal(table(tmp_path / "run"), table(encoder)) == frozen


@pytest.mark.parametrize(("margin", "kept"), [(0, 2), (0.06, 3), (0.2, 4)])
def test_an_early_epoch_must_win_by_more_than_the_margin(margin, kept):
    best = BestEpoch(None, None, patience=9, margin=margin)
    best.epochs = [Epoch(epoch=n, dev_f1=f1) for n, f1 in enumerate([0.1, 0.7, 0.65, 0.6], 1)]
    assert best.best.epoch == kept


@pytest.mark.parametrize("seed", range(30))
def test_holding_out_loses_no_entity_and_leaves_each_label_to_learn(seed):
    rng = random.Random(seed)
    sentences = [*people(rng.randint(30, 90)), Example("Oslo is cold.", (Span(0, 4, "LOC"),))]
    sentences += rng.sample(sentences, 5)
    rng.shuffle(sentences)
    per_text, examples = rng.choice([1, 2, 200]), []
    for first in range(0, len(sentences), per_text):
        text, spans = "", []
        for own in sentences[first : first + per_text]:
            spans += [Span(len(text), len(text) + s.end, s.label) for s in own.entities]
            text += f"{own.text}\n"
        examples.append(Example(text, tuple(spans)))

    def mentions(*corpora):
        found = (e for corpus in corpora for e in corpus.examples)
        return sorted((e.text[s.start : s.end], s.label) for e in found for s in e.entities)

    corpus = Corpus("data", examples)
    kept, dev = hold_out(corpus)
    assert mentions(kept, dev) == mentions(corpus)
    assert set(kept.labels) == {"PER", "LOC"}
    assert not set(kept.texts) & set(dev.texts)
    assert 0.05 < dev.labels.total() / len(sentences) < 0.3
    assert hold_out(corpus) == (kept, dev)


def test_documents_are_held_out_whole():
    examples = [Example(e.text, e.entities, str(n // 4)) for n, e in enumerate(people(80))]
    kept, dev = ({e.document for e in part.examples} for part in hold_out(Corpus("d", examples)))
    assert (len(kept), len(dev), kept & dev) == (16, 4, set())


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", ["rare entities", "three copies", "long documents"])
def test_about_a_fifth_is_held_out_of_awkward_data(kind, seed, monkeypatch):
    empty = [Example(f"Nothing is in {number}.", ()) for number in range(295)]
    examples = people(5) + empty
    if kind == "three copies":
        examples = [Example(e.text, e.entities, str(n)) for n, e in enumerate(people(100) * 3)]
    elif kind == "long documents":
        examples = [Example(e.text, e.entities, str(n % 10)) for n, e in enumerate(people(300))]
        monkeypatch.setattr("surespan.corpus.dev_set._SHARE", 0.07)
    random.Random(seed).shuffle(examples)
    dev = hold_out(Corpus("data", examples))[1]
    assert dev.labels
    assert len(dev.examples) == pytest.approx(21 if kind == "long documents" else 60, abs=4)


def test_the_held_out_file_replaces_only_its_own_kind(train_small, tmp_path):
    file = tmp_path / "run.held-out.jsonl"
    train_small(dev=None)
    train_small(dev=None, seed=1)
    file.write_text(edited := file.read_text().replace('"PER"', '"ORG"'))
    with pytest.raises(InputError, match=r"run.held-out.jsonl exists, and is not"):
        train_small(dev=None)
    assert file.read_text() == edited


def test_the_whole_training_file_serves_as_seen_in(train_small, tmp_path):
    train_small(dev=None, train=DEV, epochs=8)
    fit = fit_labels(
        Extractor.load(tmp_path / "run"),
        read_corpus(TRAIN),
        method="span",
        seen_in=read_corpus(DEV),
    )
    assert fit.extractor.manifest.calibration.span.seen


def test_an_encoder_that_only_names_tags_gets_a_new_head(train_small, tmp_path):
    base = tiny.save_checkpoint(tmp_path / "base", tags=["O", "B-DRUG", "I-DRUG"])
    pytorch.load_model(locate(base)).base_model.save_pretrained(base)
    assert train_small(model=str(base)).labels == ["LOC", "MISC", "ORG", "PER"]


def test_too_little_to_hold_out_is_said():
    with pytest.raises(InputError, match=r"data has 1 entity.* Label more text, or give --dev"):
        hold_out(Corpus("data", people(1)))


def test_a_large_dev_set_is_sampled_for_the_epochs():
    large, small = Corpus("dev", people(9000)), Corpus("dev", people(900))
    assert len(epoch_sample(large).examples) == 1500
    assert epoch_sample(small) == small


def test_a_new_head_starts_from_the_old_one(tmp_path):
    tags = ["O", "B-PER", "I-PER", "B-DRUG", "I-DRUG"]
    base = locate(tiny.save_checkpoint(tmp_path, tags=tags))
    corpus = Corpus("data", people(2) + people(2, "CODE"))
    start = Start.named(str(tmp_path), replace_labels=True)
    extractor, model = untrained(start, corpus, TrainConfig(**PATHS), torch.device("cpu"))
    old = dict(zip(tags, pytorch.load_model(base).classifier.weight, strict=True))
    new = dict(zip(extractor.manifest.tags, model.classifier.weight, strict=True))
    assert all(torch.equal(new[tag], old[tag]) for tag in tags[:3])
    assert torch.allclose(new["B-CODE"], (old["B-PER"] + old["B-DRUG"]) / 2)


def test_self_training_learns_from_other_text_and_never_from_dev(small, tmp_path, monkeypatch):
    labelled, label = [], trainer.model_labelled

    def watched(model, sentences, **options):
        labelled.extend(label(model, sentences, **options))
        return labelled

    monkeypatch.setattr(trainer, "model_labelled", watched)
    own, other = read_corpus(small["dev"]).texts, read_corpus(TRAIN).texts[:30]
    (texts := tmp_path / "texts.txt").write_text("\n".join(own + other), encoding="utf-8")
    small |= {"epochs": 25, "patience": 99, "lr": 1e-2}
    manifest = train(TrainConfig(**small, unlabelled=texts))
    assert len(labelled) >= 30
    assert not {example.text for example in labelled} & set(own)
    assert any(example.entities for example in labelled)
    assert manifest.weights_sha256 != train(TrainConfig(**small)).weights_sha256
    with pytest.raises(InputError, match=r"each sentence of .* is in the train or the dev set"):
        train(TrainConfig(**small | {"dev": DEV, "unlabelled": DEV}))


@pytest.mark.parametrize(
    ("found", "said"),
    [
        (0, "not usable: it finds no dev entity"),
        (
            10,
            r"not usable yet: dev F1 is 29 over 60 .*weakest first: A\\nB \(only 2\), PER \(F1 29",
        ),
        (30, "usable as a first draft.*: dev F1 is 67"),
        (58, r"is usable: dev F1 is 98 .*first: A\\nB \(only 2\)\.\n.*to judge them: LOC \(0\)"),
    ],
)
def test_the_assessment(caplog, found, said):
    caplog.set_level("INFO", "surespan")
    dev = Corpus("dev", people(100)[40:])
    learnt = Corpus("train", people(40) + people(2, "A\nB") + people(40, "LOC"))
    entities = [
        [Entity(start=0, end=s.end, label=s.label, text="", confidence=1) for s in e.entities]
        for e in dev.examples[:found]
    ]
    log_assessment(judge(entities + [[]] * (60 - found), dev.gold), learnt, dev)
    assert re.search(said, caplog.text, re.DOTALL), caplog.text


def test_a_small_dev_set_shifts_the_prior_and_no_gain_is_claimed(cli, small, train_small, tmp_path):
    manifest = train_small(steps_per_epoch=30)
    fitted = manifest.calibration.span
    assert manifest.calibration.temperature == prior.TEMPERATURE
    assert fitted.weights["log_words"] == pytest.approx(prior.CASED["log_words"], abs=0.1)
    assert fitted.bias != prior.CASED["bias"]
    gain = prior.CASED["person_or_place"]
    expected = {"PER": gain, "LOC": gain, "ORG": 0}
    assert {label: fitted.label_biases.get(label, 0) for label in expected} == pytest.approx(
        expected, abs=0.1
    )
    done = cli("calibrate", tmp_path / "run", "--data", small["dev"], "--out", tmp_path / "again")
    assert "too little to show whether the confidence is better" in done.out
    assert "ECE" not in done.out + done.err
    assert prior.prior_for(train_small(steps_per_epoch=1, smoothing=0.1), is_cased=True) is None


def test_the_prior_gives_way_to_corpora_that_can_each_be_left_out(on_pytorch):
    training = on_pytorch.manifest.training
    config = {**training.config, "steps_per_epoch": 30}
    model = on_pytorch.changed(
        training=training.model_copy(update={"config": config}), calibration=Calibration()
    )
    examples = read_corpus(TRAIN).examples + read_corpus(DEV).examples
    thirds = [Corpus(str(start), examples[start::3]) for start in range(3)]
    fits = [fit_labels(model, corpora).extractor for corpora in (thirds[:2], thirds)]
    temperatures = [fit.manifest.calibration.temperature for fit in fits]
    assert temperatures[0] == prior.TEMPERATURE != temperatures[1]
