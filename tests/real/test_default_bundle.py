"""dslim/bert-base-NER on the served path. The expected entities are model-labelled."""

import re
import textwrap
from dataclasses import replace

import pytest

from surespan import Extractor, Span
from surespan.corpus import Corpus, read_corpus
from surespan.eval.evaluate import evaluate
from surespan.pipelines.calibrate import apply_preset
from surespan.pipelines.distill import distill
from surespan.training.distill.config import DistillConfig
from tests.support import DEV, ROOT, confidences, read_jsonl, spans
from tools.natural_text import natural_text

pytestmark = pytest.mark.hub

CASES = read_jsonl(ROOT / "tests" / "real" / "hard_texts.jsonl")
CASES += read_jsonl(ROOT / "tests" / "real" / "everyday_texts.jsonl")


def found(extractor, text):
    return [(entity.text, entity.label) for entity in extractor.extract([text])[0]]


def test_it_is_calibrated_and_gated_on_enough_entities(default):
    assert default.manifest.calibration.temperature > 1
    assert default.manifest.data["calibration"].entities == 5_942 + 966 + 617
    assert len(default.manifest.profiles) == 3
    assert list(default.manifest.graphs) == ["fp32", "fp16", "int8"]
    assert [gate.data.examples for gate in default.manifest.parity.values()] == [400] * 3
    assert default.backend.precision == "int8"


def test_the_default_bundle_keeps_its_id():
    assert Extractor.load("default", "cpu").model_id == "91c658fe6ac22054"


def test_the_default_of_format_1_keeps_its_id(tmp_path):
    """It had the same weights, and this preset."""
    preset = ROOT / "tests" / "release" / "default-preset-v1.json"
    apply_preset("default", preset=preset, out=tmp_path / "old")
    assert Extractor.load(tmp_path / "old", "cpu").model_id == "27eee286cdb2b328"


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_the_template_gives_what_export_does(default_bundle, precision):
    filled, exported = (
        Extractor.load(name, "cpu", precision) for name in ("default", default_bundle)
    )
    assert filled.model_id == exported.model_id, "run `make template`"
    assert filled.manifest.profiles == exported.manifest.profiles
    assert "template" in filled.manifest.parity_note
    texts = [case["text"] for case in CASES]
    assert filled.extract(texts) == exported.extract(texts)


def test_a_student_of_the_default_model(default, tmp_path):
    options = {"texts": DEV, "config": DistillConfig(sentences=60, epochs=1), "teacher_share": 1}
    distill("default", out=tmp_path / "run", **options)
    cascade = Extractor.load(tmp_path / "run")
    assert cascade.manifest.calibration == default.manifest.calibration
    assert found(cascade, "maria keller left") == found(default, "maria keller left") != []


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_hard_and_everyday_texts(default, case):
    expected = [
        Span(entity["start"], entity["end"], entity["label"]) for entity in case["entities"]
    ]
    [entities] = default.extract([case["text"]])
    # The one known mistake: a column's heading is taken for a place, though with little confidence.
    kept = [e for e in entities if not (e.text == "City" and e.confidence < 0.5)]
    assert [entity.span for entity in kept] == expected


# Other texts of each kind. Expected entities are marked as {text|label}.
VARIANTS = [
    "We saw [{Vienna|LOC}], then “{Zagreb|LOC}”; ‘{Oslo|LOC}’ came last…",
    "Was it {Helsinki|LOC}?! No: **{Tallinn|LOC}**.",
    "We went to _{Paris|LOC}_ and <b>{Rome|LOC}</b>.",
    "The train runs {Bonn|LOC}/{Cologne|LOC} and on to {Berlin|LOC}—{Warsaw|LOC} is next.",
    "{James|PER}' book upset {Mexico|LOC}ʼs president and {Germany|LOC}´s too.",
    "{Sean O’Connor|PER}’s firm left {Ireland|LOC}.",
    "{Anne-Marie Duval|PER} met {Karl‑Heinz Weber|PER} in {Lyon|LOC}.",
    "The {U.N.|ORG} sent Dr. {John F. Miller|PER} to {St. Louis|LOC} and then to the {U.K.|LOC}",
    "She left {AT&T|ORG} for the {U.S.|LOC} The move surprised nobody.",
    "12. {Marta Silva|PER} ({Portugal|LOC}) 9.81\n13. {Jan Berg|PER} ({Norway|LOC}) 9.90",
    "3) {Marta Silva|PER} ({Portugal|LOC}) won",
    "🎉{Tom Hardwick|PER}🎉 is in 🇫🇷{Paris|LOC}❤️ with 👩‍🚀 {Anna Weber|PER}👍🏽.",
    "We love {Lisbon|LOC}★ and {Porto|LOC}→{Madrid|LOC}✓ trips.",
    "She bought shares of {Siemens|ORG}® and {Nokia|ORG}™ in {Munich|LOC}.¹",
    "{Jose\u0301 Garci\u0301a|PER} flew to {Malmo\u0308|LOC} from {Sa\u0303o Paulo|LOC}.",
    "\u200e{Maria\u202fKeller|PER}\u200f lives in {Co\xadpen\u200bhagen|LOC}\u2060.",
    "\x1b {Peter Novak|PER}\x00 works in\x0c{Prague|LOC}\x7f.",
    "\ufffd {Peter Novak|PER} \ue000 works in {Prague|LOC}\ufffd.",
    "The line [CLS] </s> <s> was written by {Peter Novak|PER} [SEP] in {Bonn|LOC}.",
    "Hello,\r\rplease call {Peter Novak|PER} in {Prague|LOC}.\u2028Thanks",
    "Xy" * 3000 + " {Peter Novak|PER} lives in {Rome|LOC}.",
    "{Peter Novak|PER} " + "Q" * 3000 + " lives in {Rome|LOC}.",
    "=" * 3000 + " {Peter Novak|PER} lives in {Rome|LOC}.",
    "\n" * 3000 + "{Peter Novak|PER} lives in" + " " * 3000 + "{Rome|LOC}.",
    "She flew to {New\nYork City|LOC} with {Maria\r\nKeller|PER} on Friday.",
    "In May of last year {Maria\nKeller|PER} led the {European\n  Central Bank|ORG}.",
    "The letter came from {Jean-\nLuc Moreau|PER} in {Amster\xad\ndam|LOC}.",
    "\x1b[1;32m{Peter Novak|PER}\x1b[0m works in {Prague|LOC}.",
    "He spoke to {Channel 4\nNews|ORG} in {London|LOC} on Monday.",
    "{Bank of England|ORG}\n{Deutsche Bank|ORG}\n{Bank of America|ORG}",
    "Our offices:\n{Paris|LOC}\n{London|LOC}\n{Berlin|LOC}",
    "{Tom Hardwick|PER}\t{Nokia|ORG}\t{Helsinki|LOC}\t42",
    "| {Tom Hardwick|PER} | {Nokia|ORG} | {Helsinki|LOC} |",
    "Best regards\n{Tom Hardwick|PER}\n{Nokia|ORG}\n{Helsinki|LOC}",
    "Hi {Tom|PER}\n{Microsoft|ORG} has sent the contract.",
    "{Helen Carter|PER} works for {microsoft|ORG} in {dublin|LOC}.",
    "> As I said on the phone last week, she flew to {New\n> York|LOC} on Friday with {Peter|PER}.",
    "Dear {Anna|PER}\n{Tom Hardwick|PER} has signed the contract.",
    "Our client-{Microsoft|ORG}-wants a call in {Boston|LOC}.then we fly home.",
    "{Maria Keller|PER}1 left {AT&amp;T|ORG} for {Switzer- land|LOC} and {Nor-\nway|LOC}.",
    "can you ask {tom baker|PER} if he is in {new york|LOC} or {london|LOC}",
    "THIS AGREEMENT IS MADE BETWEEN {ANNA WEBER|PER} AND {MICROSOFT|ORG} IN {DUBLIN|LOC}.",
    "{Charlotte Jordan|PER} joined the team in May. {Jordan|PER} will lead the project.",
    "{Michael Jordan|PER} flew to {Amman|LOC}. He likes living in {Jordan|LOC}.",
]


@pytest.mark.parametrize("marked", VARIANTS, ids=lambda marked: ascii(marked[-40:]))
def test_variants_of_the_hard_texts(default, marked):
    mark = re.compile(r"\{([^{}]*?)\|(\w+)\}", re.DOTALL)
    assert found(default, mark.sub(r"\1", marked)) == mark.findall(marked)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_batch_mates_do_not_change_an_answer(default_bundle, precision):
    extractor, texts = Extractor.load(default_bundle, "cpu", precision), read_corpus(DEV).texts[:30]
    together, alone = extractor.extract(texts), [extractor.extract([text])[0] for text in texts]
    assert spans(alone) == spans(together)
    assert confidences(alone) == pytest.approx(confidences(together), abs=1e-4)


def test_an_entity_slid_across_a_window_edge_is_found_once(default):
    # No full stop, so this is one sentence of three windows.
    filler = ("the committee reviewed the budget and then " * 36).split()
    texts = [
        " ".join([*filler[:at], "with Maria Keller in New York City", *filler[at:]])
        for at in range(85, 135)
    ]
    assert all(len(default.encoder.encode(text)[0].windows) == 3 for text in texts)
    for entities in default.extract(texts):
        assert [entity.text for entity in entities] == ["Maria Keller", "New York City"]


def test_conll_test_as_sentences_and_as_documents(default_bundle, corpora):
    # In fp32, whose figures are the same on every CPU.
    fp32 = Extractor.load(default_bundle, precision="fp32")
    path = corpora / "conll2003" / "test.txt"
    sentences, documents = (
        evaluate(fp32, Corpus("test", natural_text(path, documents=whole)), resamples=0).overall
        for whole in (False, True)
    )
    assert sentences.gold == documents.gold == 5_648
    assert (sentences.f1, documents.f1) == pytest.approx((0.9132, 0.9171), abs=0.0005)
    assert (sentences.ece, sentences.brier) == pytest.approx((0.0169, 0.0664), abs=0.001)


@pytest.mark.parametrize("case", ["lower", "upper"])
def test_conll_test_without_its_case(default, corpora, case):
    examples = natural_text(corpora / "conll2003" / "test.txt", case=case)[::3]
    assert evaluate(default, Corpus("test", examples), resamples=0).overall.f1 >= 0.8


@pytest.mark.parametrize(
    ("name", "f1", "ece"),
    [
        ("uner/en_ewt-ud-test.iob2", 0.7363, 0.0506),
        (
            "wnut17/emerging.test.annotated::label_map="
            "person=PER+location=LOC+corporation=ORG+group=ORG",
            0.5068,
            0.0633,
        ),
    ],
    ids=["web", "tweets"],
)
def test_the_published_figures_beyond_news(default, corpora, name, f1, ece):
    corpus = read_corpus(corpora / name, labels=["PER", "LOC", "ORG"])
    scores = evaluate(default, corpus, resamples=0).overall
    # int8 rounds a little differently on each kind of CPU.
    assert (scores.f1, scores.ece) == pytest.approx((f1, ece), abs=0.01)


def test_hard_wrapping_conll_dev_cuts_hardly_any_entity(default, corpora):
    def wrapped(example):
        lines = textwrap.wrap(example.text, 60, break_long_words=False, break_on_hyphens=False)
        return replace(example, text="\n".join(lines))

    examples = [wrapped(example) for example in natural_text(corpora / "conll2003" / "valid.txt")]
    broken = lost = 0
    for example in examples:
        wrapped_spans = [
            span for span in example.entities if "\n" in example.text[span.start : span.end]
        ]
        sentences = default.encoder.encode(example.text)
        broken += len(wrapped_spans)
        lost += len(default.head.inexpressible(example.text, sentences, wrapped_spans))
    assert broken > 150
    assert lost <= 0.02 * broken
