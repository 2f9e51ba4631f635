"""The built-in models on the served path. The expected entities are model-labelled."""

import re
import subprocess
import sys
import textwrap
from dataclasses import replace

import pytest

from surespan import Extractor, InputError, Span
from surespan.artifacts.stages import Student
from surespan.backends import pytorch
from surespan.calibration.preset import with_preset
from surespan.confidence.preset import Preset
from surespan.corpus import Corpus, read_corpus
from surespan.eval.bench.contender import Contender, Setting, peers_of
from surespan.eval.evaluate import evaluate
from surespan.pipelines.calibrate import apply_preset
from surespan.pipelines.distill import distill
from surespan.training.distill.config import DistillConfig
from surespan.training.exits import starting_exits
from surespan.training.start import Start
from tests.support import DEV, ROOT, confidences, read_jsonl, spans
from tools.natural_text import natural_text

pytestmark = pytest.mark.hub

CASES = read_jsonl(ROOT / "tests" / "real" / "hard_texts.jsonl")
CASES += read_jsonl(ROOT / "tests" / "real" / "everyday_texts.jsonl")
AWKWARD = read_jsonl(ROOT / "tests" / "real" / "awkward_names.jsonl")


def found(extractor, text):
    return [(entity.text, entity.label) for entity in extractor.extract([text])[0]]


def test_the_default_is_calibrated_and_stops_early_in_int8(default):
    assert default.manifest.is_calibrated
    assert list(default.manifest.graphs) == ["fp32", "fp16", "int8"]
    assert all(gate.passed for gate in default.manifest.parity.values())
    assert default.backend.precision == "int8"
    assert set(default.backend.run(default.encode(read_corpus(DEV).texts).rows).stages) >= {0, 3}


def test_the_earlier_default_keeps_its_id_and_its_answers(earlier_default):
    assert earlier_default.model_id == "91c658fe6ac22054"
    [entities] = earlier_default.extract(["Maria Keller joined Siemens in Munich."])
    # int8 rounds a little differently on each kind of CPU.
    assert confidences([entities]) == pytest.approx([0.976, 0.904, 0.927], abs=0.01)


def test_the_default_of_format_1_keeps_its_id(tmp_path):
    """It had the weights of bert-base-ner, and this preset."""
    preset = ROOT / "tests" / "release" / "default-preset-v1.json"
    apply_preset("bert-base-ner", preset=preset, out=tmp_path / "old")
    assert Extractor.load(tmp_path / "old", "cpu").model_id == "27eee286cdb2b328"


def test_a_preset_of_the_earlier_default_names_it(default):
    preset = Preset.read(ROOT / "recipes" / "bert-base-NER.calibration.json")
    with pytest.raises(InputError, match="fitted to the built-in model bert-base-ner"):
        with_preset(default, preset)


def test_a_student_of_the_default_has_the_merged_model_as_its_teacher(default, tmp_path):
    options = {"texts": DEV, "config": DistillConfig(sentences=60, epochs=1), "teacher_share": 1}
    distill("default", out=tmp_path / "run", **options)
    cascade, best = Extractor.load(tmp_path / "run"), default.at("best")
    assert cascade.manifest.weights_sha256 == default.manifest.weights_sha256
    assert cascade.manifest.calibration == best.manifest.calibration
    assert cascade.thresholds() == default.thresholds() == dict.fromkeys(default.labels, 0.4)
    assert found(cascade, "maria keller left") == found(best, "maria keller left") != []


def test_training_starts_from_the_merged_model_and_its_exits(default):
    start = Start.named("default")
    model = pytorch.load_model(start.weights)
    exits = starting_exits(start, model, [4, 6, 8], is_mrc=False)
    assert pytorch.weights_sha256(model) == default.manifest.weights_sha256
    assert pytorch.weights_sha256(exits) == default.manifest.exits_sha256


def test_the_peers_get_the_weights_of_a_built_in_model_or_of_a_teacher(default, earlier_default):
    hub_model = earlier_default.manifest
    student = Student(base_model=hub_model.base_model, weights_sha256="0" * 64)
    cascade = hub_model.changed(kind="run", graphs={}).with_student(student, hub_model.references)
    ours = Contender("ours", Setting(library="surespan", model="default", device="cpu"))
    for name, manifest in {"default": default.manifest, "bert-base-ner": cascade}.items():
        peer = peers_of(ours, manifest, None, None, [])[0]
        assert peer.setting.model == str(Start.named(name).weights.folder.resolve())


def test_the_default_says_once_that_a_text_is_not_english(default):
    script = """
        import logging
        from surespan import Extractor

        logging.basicConfig(format="%(message)s")
        model = Extractor.load("default")
        model.extract(["She lives in Bonn."])
        logging.warning("English so far.")
        for call in (model.extract, model.redact):
            call(["Sie wohnt seit dem Sommer in Bonn und ist dort nicht allein."])
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    first, warning = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert first == "English so far."
    assert "`multilingual`" in warning


def test_multilingual_reads_other_languages():
    model = Extractor.load("multilingual", "cpu")
    texts = {
        "Maria Keller arbeitet bei Siemens in München.": ["Maria Keller", "Siemens", "München"],
        "Анна Петрова работает в Газпроме в Москве.": ["Анна Петрова", "Газпроме", "Москве"],
        "山田太郎はトヨタ自動車を辞めて大阪に住んでいる。": ["山田太郎", "トヨタ自動車", "大阪"],
    }
    for text, names in texts.items():
        assert found(model, text) == list(zip(names, ["PER", "ORG", "LOC"], strict=True))


@pytest.fixture(scope="module")
def exact():
    """In fp32, so that a near tie falls the same way on every CPU."""
    return Extractor.load("default", "cpu", "fp32")


def is_right(extractor, case):
    expected = [Span(each["start"], each["end"], each["label"]) for each in case["entities"]]
    return [entity.span for entity in extractor.extract([case["text"]])[0]] == expected


def test_hard_everyday_and_awkward_texts(exact):
    assert [case["text"] for case in CASES + AWKWARD if not is_right(exact, case)] == []


def test_a_handle_that_spells_a_name_is_an_entity(exact):
    text = "@Maria can you check this? Great talk by @JohnSmith at @Microsoft. Mail jo.doe@acme.com"
    assert found(exact, text) == [("Maria", "PER"), ("JohnSmith", "PER"), ("Microsoft", "ORG")]
    masked = exact.redact(["thanks @jane_doe and @Maria"])[0].text
    assert masked == "thanks [USERNAME] and [USERNAME]"


def test_a_hashtag_that_is_a_name_loses_its_sign_and_a_nickname_is_none(exact):
    text = "Loving #London and #Bradford today with @maria_keller92 and @sleepycactus #blessed"
    assert found(exact, text) == [("London", "LOC"), ("Bradford", "LOC"), ("maria_keller92", "PER")]


def test_a_disease_is_no_person(exact):
    assert found(exact, "He had COVID-19.") == []
    assert found(exact, "Dr Graves treats Crohn's disease.") == [("Graves", "PER")]


def test_hard_and_everyday_texts_under_the_earlier_default(earlier_default):
    wrong = [case["text"] for case in CASES if not is_right(earlier_default, case)]
    # A column's heading is taken for a place.
    assert [text[:18] for text in wrong] == ["Name\tEmployer\tCity"]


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
def test_variants_of_the_hard_texts(exact, earlier_default, marked):
    mark = re.compile(r"\{([^{}]*?)\|(\w+)\}", re.DOTALL)
    text, expected = mark.sub(r"\1", marked), mark.findall(marked)
    assert found(earlier_default, text) == expected
    assert found(exact, text) == expected


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_batch_mates_do_not_change_an_answer(precision):
    extractor, texts = Extractor.load("default", "cpu", precision), read_corpus(DEV).texts[:30]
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


@pytest.mark.parametrize(
    ("name", "f1", "ece"),
    [
        ("conll2003/test.txt", 0.9171, 0.0155),
        ("uner/en_ewt-ud-test.iob2::labels=PER+LOC+ORG", 0.8565, 0.0216),
    ],
    ids=["news", "web"],
)
def test_the_published_figures(default, corpora, name, f1, ece):
    corpus = read_corpus(corpora / name)
    if "conll" in name:
        corpus = Corpus("test", natural_text(corpora / name))
    scores = evaluate(default, corpus, resamples=0, only_shown=True).at_threshold.overall
    # int8 rounds a little differently on each kind of CPU.
    assert (scores.f1, scores.ece) == pytest.approx((f1, ece), abs=0.007)


@pytest.mark.parametrize(("case", "least"), [("lower", 0.86), ("upper", 0.85)])
def test_conll_test_without_its_case(default, corpora, case, least):
    corpus = Corpus("test", natural_text(corpora / "conll2003" / "test.txt", case=case)[::5])
    assert evaluate(default, corpus, resamples=0, only_shown=True).overall.f1 >= least


def test_the_earlier_default_keeps_its_figures_on_web_text(earlier_default, corpora):
    corpus = read_corpus(corpora / "uner/en_ewt-ud-test.iob2", labels=["PER", "LOC", "ORG"])
    scores = evaluate(earlier_default, corpus, resamples=0).overall
    assert (scores.f1, scores.ece) == pytest.approx((0.7363, 0.0506), abs=0.01)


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
