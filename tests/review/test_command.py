"""`surespan review` without its page."""

import shlex
from collections import Counter
from random import Random

import pytest

from surespan.corpus import read_corpus
from surespan.io.files import exclusive_lock
from surespan.review.drawing import draw_entities
from tests.support import DEV, TRAIN, read_jsonl, write_jsonl
from tests.support.verdicts import answer_all, asked

TEXTS = read_corpus(DEV).texts


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my verdicts.jsonl"


@pytest.fixture
def review(cli, bundle, out):
    return lambda *flags, source=TRAIN: cli(
        "review", bundle, source, "--out", out, "--no-page", *flags
    )


def test_it_writes_open_questions_on_the_models_entities_and_no_confidence(review, out, on_onnx):
    assert review("--count", 40, "--labels", "PER,LOC").code == 0
    questions = asked(out)
    assert len(set(questions)) == len(questions) == 40
    for text, start, end, label, correct in questions:
        [found] = on_onnx.extract([text], threshold=0, labels=["PER", "LOC"])
        assert (start, end, label) in [(e.start, e.end, e.label) for e in found]
        assert correct is None
    assert "confidence" not in out.read_text()


def test_the_seed_decides_the_draw(review, out):
    draws = []
    for seed in (1, 1, 2):
        review("--count", 20, "--seed", seed)
        draws.append(out.read_bytes())
        out.unlink()
    assert draws[0] == draws[1] != draws[2]


def test_an_entity_has_the_same_chance_in_a_long_a_short_and_a_repeated_text(on_onnx):
    texts = ["\n\n".join(TEXTS[:15]), *TEXTS[15:30], *[TEXTS[30]] * 15]
    found = on_onnx.extract(texts, threshold=0)
    expected = [len(found[0]), sum(map(len, found[1:16])), sum(map(len, found[16:]))]
    drawn = Counter()
    for seed in range(60):
        records = []
        draw_entities(on_onnx, texts, records, count=12, labels=None, random=Random(seed))
        for record in records:
            kind = {texts[0]: 0, texts[-1]: 2}.get(record.text, 1)
            drawn[kind] += sum(verdict.draws for verdict in record.entities)
    assert min(expected) > 10
    shares = [drawn[kind] / drawn.total() for kind in range(3)]
    assert shares == pytest.approx([count / sum(expected) for count in expected], abs=0.05)


def test_the_next_command_extends_the_file_and_keeps_answers_and_other_fields(review, cli, out):
    review("--count", 10)
    records = read_jsonl(answer_all(out, lambda _: True))
    records[0]["note"] = records[0]["entities"][0]["by"] = "me"
    before = asked(write_jsonl(out, records))
    said = review().out
    assert "answer 25 more" in said
    assert cli(*shlex.split(said.splitlines()[-1])[1:], "--no-page").code == 0
    assert asked(out)[:10] == before
    assert len({question[:4] for question in asked(out)}) == 35
    assert read_jsonl(out)[0] == records[0]


def test_from_does_not_hold_to_a_model_that_is_not_judged_on_its_own_answers(review, cli, out):
    review()
    answer_all(out, lambda number: number % 10 > 0)
    said = review().out
    assert "does not hold" in said
    assert "your answers say 90%" in said
    *_, model = command = shlex.split(said.splitlines()[-1])[1:]
    assert cli(*command).code == 0
    again = cli("review", model, TRAIN, "--out", out, "--no-page").out
    assert "fitted to answers in this review" in again


def test_a_small_input_gives_all_that_it_has(review, out, on_onnx, tmp_path):
    source = tmp_path / "in.txt"
    source.write_text("\n".join(TEXTS[:3]))
    count = sum(map(len, on_onnx.extract(TEXTS[:3], threshold=0)))
    assert f"only {count} entities" in review(source=source).err
    assert len(asked(out)) == count
    answer_all(out, lambda _: True)
    assert "more text" in review("--count", 50, source=source).out


def test_a_file_that_is_not_this_review_is_kept(review, out):
    review("--count", 5, source=DEV)
    for content, why in ((out.read_bytes(), "other text"), (DEV.read_bytes(), "correct")):
        out.write_bytes(content)
        result = review()
        assert (result.code, out.read_bytes()) == (2, content)
        assert why in result.err


def test_two_reviews_do_not_share_a_file(review, out):
    with exclusive_lock(out.with_name(f".{out.name}.lock"), busy=""):
        assert "another review" in review().err
    assert not out.exists()


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--count", 0], "--count is 0"),
        (["--recall", -1], "--recall is -1"),
        (["--labels", "CAT"], "no label 'CAT'"),
        (["--out", "-"], "Name a file"),
        (["--out", TRAIN], "is the input file"),
    ],
)
def test_bad_options(review, out, flags, why):
    result = review(*flags)
    assert (result.code, out.exists()) == (2, False)
    assert why in result.err


def test_a_review_keeps_its_labels(review, out):
    review("--count", 10, "--labels", "PER")
    assert "is a sample of PER" in review("--count", 20, "--labels", "LOC").err
    review("--count", 20)
    assert [question[3] for question in asked(out)] == ["PER"] * 20


def test_a_review_of_standard_input_resumes_without_it(review, out):
    review("--count", 10)
    assert "10 questions are open" in review(source="-").out
