"""`surespan review` without its page."""

import json
from collections import Counter
from random import Random

import numpy as np
import pytest

from surespan.corpus import read_corpus
from surespan.io.files import exclusive_lock
from surespan.review.drawing import draw_entities
from tests.support import DEV, RELEASED, TRAIN, mode, read_jsonl, write_jsonl
from tests.support.verdicts import answer_all, asked, suggested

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
    assert "--no-page" in suggested(said)
    assert 'Set each "correct": null' in cli(*suggested(said)).out
    assert asked(out)[:10] == before
    assert len({question[:4] for question in asked(out)}) == 35
    assert read_jsonl(out)[0] == records[0]


def test_from_does_not_hold_to_a_model_that_is_not_judged_on_its_own_answers(review, cli, out):
    review()
    answer_all(out, lambda number: number % 10 > 0)
    said = review().out
    assert "does not hold" in said
    assert "your answers say 90%" in said
    *_, model = command = suggested(said)
    assert cli(*command).code == 0
    assert suggested(review().out)[-1] == f"{model}-2"
    again = cli("review", model, TRAIN, "--out", out, "--no-page").out
    assert "fitted to answers in this review" in again
    assert cli(*suggested(again)).code == 0


def answer_as_claimed(out, extractor):
    """Say yes to just the share that the model claims, at every level of confidence."""
    found = extractor.extract([text for text, *_ in asked(out)], threshold=0)
    confidence = np.array(
        [
            next(entity.confidence for entity in entities if entity.start == start)
            for entities, (_, start, *_) in zip(found, asked(out), strict=True)
        ]
    )
    order = np.lexsort((confidence, [label for *_, label, _ in asked(out)]))
    correct = np.empty(len(order), dtype=bool)
    correct[order] = np.diff(np.round(np.cumsum(confidence[order])), prepend=0) > 0
    answer_all(out, lambda number: bool(correct[number]))


def test_where_it_holds_the_next_command_works_even_past_a_bad_row(
    cli, bundle, on_onnx, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rows = [{"body": text} for text in read_corpus(TRAIN).texts]
    write_jsonl(tmp_path / "-in.jsonl", [*rows, {"body": 7}])
    command = ["review", bundle, "./-in.jsonl", "--text-field=body", "--out", "v", "--no-page"]
    cli(*command, "--count", 300, "--precision=fp32")
    answer_as_claimed(tmp_path / "v", on_onnx)
    said = cli(*command, "--precision=fp32").out
    assert "The confidence holds" in said
    assert "Left out of the input: 1 bad row." in said
    assert "--precision=fp32" in suggested(said)
    assert cli(*suggested(said)).code == 0
    assert len(read_jsonl(tmp_path / "v-entities.jsonl")) == len(rows) + 1


def test_it_asks_for_no_more_answers_than_the_input_has(review, cli, out, on_onnx, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": text} for text in TEXTS[:6]])
    total = sum(map(len, on_onnx.extract(TEXTS[:6], threshold=0)))
    assert 10 <= total < 30
    review("--count", total - 3, source=source)
    answer_all(out, lambda number: None if number < 2 else True)
    assert "answer 5 more" in review(source=source).out
    answer_all(out, lambda _: True)
    said = review(source=source).out
    assert "answer 3 more" in said
    assert cli(*suggested(said)).code == 0
    assert len(asked(answer_all(out, lambda _: True))) == total
    said = review(source=source).out
    assert "the input has no more entities" in said
    assert cli(*suggested(said)).code == 0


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
    no_entities = json.dumps({"text": read_corpus(TRAIN).texts[0], "entities": []}).encode()
    for content, why in (
        (out.read_bytes(), "other text"),
        (DEV.read_bytes(), "correct"),
        (no_entities, "asks no question"),
    ):
        out.write_bytes(content)
        result = review()
        assert (result.code, out.read_bytes()) == (2, content)
        assert why in result.err
        assert review("--count", 3, "--overwrite").code == 0
        assert len(asked(out)) == 3


def test_overwrite_still_resumes_this_review(review, out):
    review("--count", 5)
    before = asked(answer_all(out, lambda _: False))
    review("--count", 8, "--overwrite")
    assert asked(out)[:5] == before


def test_the_file_is_never_more_open_than_the_input(review, out, tmp_path):
    source = tmp_path / "in.jsonl"
    source.write_bytes(DEV.read_bytes())
    source.chmod(0o600)
    review("--count", 5, source=source)
    assert mode(out) == 0o600
    out.chmod(0o644)
    review("--count", 8, source=source)
    assert mode(out) == 0o600


def test_a_released_file_is_judged_as_it_is_and_extended(cli, tmp_path):
    released, out = RELEASED.with_name("v2"), tmp_path / "verdicts.jsonl"
    out.write_bytes((released / "verdicts.jsonl").read_bytes())
    before = asked(out)
    source = write_jsonl(
        tmp_path / "in.jsonl", read_jsonl(released / "train.jsonl") + read_jsonl(out)
    )
    command = ["review", released / "tagger-bundle", source, "--out", out, "--no-page"]
    assert "your answers say" in cli(*command).out
    assert out.read_bytes() == (released / "verdicts.jsonl").read_bytes()
    assert cli(*command, "--count", len(before) + 2).code == 0
    assert asked(out)[:-2] == before


def test_repeated_labels_add_up(review, out):
    review("--count", 40, "--labels", "PER", "--labels", "LOC")
    assert {label for *_, label, _ in asked(out)} == {"PER", "LOC"}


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
    ],
)
def test_bad_options(review, out, flags, why):
    result = review(*flags)
    assert (result.code, out.exists()) == (2, False)
    assert why in result.err


@pytest.mark.parametrize(
    ("name", "why"), [("-", "Name a file"), (TRAIN, "is the input file"), ("new/", "a folder")]
)
def test_bad_names_for_the_file(cli, bundle, name, why):
    result = cli("review", bundle, TRAIN, "--out", name, "--no-page", "--overwrite")
    assert result.code == 2
    assert why in result.err


def test_a_review_keeps_its_labels(review, out):
    review("--count", 10, "--labels", "PER")
    assert "is a sample of PER" in review("--count", 20, "--labels", "LOC").err
    review("--count", 20)
    assert [question[3] for question in asked(out)] == ["PER"] * 20


def test_a_review_of_standard_input_resumes_without_it(review, out):
    review("--count", 10)
    assert "10 questions are open" in review(source="-").out
