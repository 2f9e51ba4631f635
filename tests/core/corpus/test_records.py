import json

import pytest

from surespan import Example, InputError, Span
from tests.support import short

TEXT = "😀 Ann met Bo"
ANN, BO = Span(2, 5, "PER"), Span(10, 12, "PER")
OURS = {"text": TEXT, "entities": [{"start": 2, "end": 5, "label": "PER"}]}


def region(start, end, text, label="PER"):
    return {"start": start, "end": end, "text": text, "labels": [label]}


def annotation(*regions, **more):
    ends = {"from_name": "label", "to_name": "text", "type": "labels"}
    return {"result": [{**ends, "value": value} for value in regions], **more}


def task(*annotations, **more):
    return {"id": 1, "data": {"text": TEXT}, "annotations": list(annotations), **more}


def with_entity(**entity):
    return [{"text": "Rio", "entities": [{"start": 0, "end": 3, "label": "L", **entity}]}]


@pytest.mark.parametrize(
    "record",
    [
        OURS,
        {
            **OURS,
            "label": "positive",
            "labels": ["sport"],
            "answer": "reject",
            "tokens": TEXT.split(),
        },
        {"text": TEXT, "entities": [{"name": "Ann", "span": [2, 5], "type": "PER"}]},
        {"id": 1, "text": TEXT, "label": [[2, 5, "PER"]], "Comments": []},
        {"text": TEXT, "label": [[2.0, "5", "PER"]], "data": {"source": "chat"}},
        task({"result": [{"type": "Labels", "value": region(3, 6, "Ann")}]}),
        {"id": 1, "data": TEXT, "label": [[2, 5, "PER"]]},
        {"text": TEXT, "entities": [{"id": 4, "label": "PER", "start_offset": 2, "end_offset": 5}]},
        {"text": TEXT, "spans": OURS["entities"], "tokens": [{"text": "😀"}], "answer": "accept"},
        [TEXT, {"entities": [[2, 5, "PER"]]}],
        {"tokens": TEXT.split(), "ner_tags": ["O", "B-PER", "O", "O"], "pos_tags": [1, 2, 3, 2]},
        {"text": TEXT, "words": TEXT.split(), "labels": ["O", "U-PER", "O", "O"]},
        task(annotation(region(3, 6, "Ann"))),
        task(annotation(region(2, 5, "Ann"))),
        task(annotation(region(2, 5, None))),
        {"id": 1, "text": TEXT, "ner": [region(3, 6, "Ann")], "annotator": 1, "annotation_id": 9},
    ],
    ids=short,
)
@pytest.mark.parametrize(
    "save",
    [
        lambda record: [record, record],
        lambda record: json.dumps([record, record], ensure_ascii=False).encode("utf-16"),
        lambda record: "\ufeff" + json.dumps([record, record], indent=2).replace("\n", "\r\n"),
        lambda record: f"\n{json.dumps(record, indent=1)}\n\n" * 2,
        lambda record: json.dumps({"version": 1, "data": [record, record]}),
    ],
)
def test_each_tool_in_each_container(read, record, save):
    assert read(save(record)) == [Example(TEXT, (ANN,))] * 2


def test_documents_and_fields(read):
    entity = {"start": 2, "end": 5, "label": "LOC", "text": "Rio", "confidence": 1}
    record = {"text": "😀 Rio\u2028", "entities": [entity, entity], "document": 7, "id": 1}
    [example] = read(json.dumps({**record, "meta": {"genre": "chat"}}, ensure_ascii=False))
    assert example == Example("😀 Rio\u2028", (Span(2, 5, "LOC"),), "7")
    assert example.fields == {"genre": "chat", "id": "1"}
    assert read([{**OURS, "curid": "12"}])[0].document == "12"
    assert read([{**OURS, "thread": 3.0}], "document=thread")[0].document == "3"


def test_offsets_that_include_their_end_are_noticed(load):
    [(remark, places)] = load(with_entity(end=2) * 3 + with_entity()).notes.items()
    assert "most spans to cut a word" in remark
    assert places == ["line 1", "line 2", "line 3"]
    assert not load(with_entity(end=2) * 3 + with_entity() * 3).notes


def test_prodigy_keeps_only_what_was_accepted(load):
    corpus = load([{"text": answer, "answer": answer} for answer in ("reject", "accept", "ignore")])
    assert corpus.examples == [Example("accept")]
    assert list(corpus.notes.values()) == [["line 1"], ["line 3"]]


def test_label_studio_takes_what_people_submitted(load):
    ann, bo = annotation(region(3, 6, "Ann")), annotation(region(11, 13, "Bo"))
    choice = {"result": [{"type": "choices", "value": {"choices": ["ok"]}}, *bo["result"]]}
    corpus = load(
        [
            task(bo, predictions=[ann]),
            task(predictions=[ann], drafts=[ann]),
            task({**ann, "was_cancelled": True}),
            task(annotation(), predictions=[ann]),
            task({**ann, "was_cancelled": True}, bo, choice),
            task({**ann, "ground_truth": True}, bo),
        ]
    )
    assert corpus.gold == [(BO,), (), (BO,), (ANN,)]
    (unannotated, second), (skipped, third) = corpus.notes.items()
    assert "nobody has annotated" in unannotated
    assert "skipped" in skipped
    assert (second, third) == (["line 2"], ["line 3"])


def test_label_studio_counts_code_points_where_both_units_fit(load):
    twice = {**task(annotation(region(8, 11, "Ann"))), "data": {"text": "😀😀😀😀Ann Ann"}}
    assert load([twice]).gold == [(Span(8, 11, "PER"),)]


def test_label_studio_minimal_export(load):
    signed = {"text": TEXT, "annotator": 1, "annotation_id": 2}
    corpus = load([signed, {"text": TEXT, "id": 4}, {**signed, "label": [region(11, 13, "Bo")]}])
    assert corpus.gold == [(), (BO,)]
    assert list(corpus.notes.values()) == [["line 2"]]


DISPUTED = task(
    annotation(region(11, 13, "Bo"), updated_at="2025-02-01T10:00:00Z"),
    annotation(region(3, 6, "Ann"), updated_at="2025-01-01T10:00:00Z"),
)


@pytest.mark.parametrize(
    ("record", "options", "span"),
    [
        (DISPUTED, "annotation=latest", BO),
        ({"body": TEXT, "gold": [[2, 5, "PER"]]}, "text=body,spans=gold", ANN),
        ({**OURS, "spans": [[10, 12, "PER"]]}, "spans=spans", BO),
        ({"text": TEXT, "label": [[3, 6, "PER"]]}, "offsets=utf16", ANN),
        ({"text": TEXT, "label": [[5, 8, "PER"]]}, "offsets=utf8", ANN),
        ({"w": TEXT.split(), "t": [0, 1, 0, 0]}, "word=w,tag=t,tag_names=O+B-PER", ANN),
    ],
    ids=short,
)
def test_options_override(read, record, options, span):
    assert read([record], options) == [Example(TEXT, (span,))]


@pytest.mark.parametrize(
    ("name", "content"),
    [("t.txt", "O\nB-X\n"), ("t.json", '["O", "B-X"]'), ("t.json", '{"B-X": 1, "O": 0}')],
)
def test_tag_names_from_a_file(read, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    [example] = read([{"tokens": ["a", "b"], "tags": [0, 1]}], f"tag_names={tmp_path / name}")
    assert example.entities == (Span(2, 3, "X"),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a", "entities": []}\n{"text": \n{}\n{}', "line 2: not valid JSON"),
        ('[{"text": "a", "entities": []},\n\n{"entities": []}]', "line 3, record 2: expected an"),
        ('[{"text": "a", "entities": []}', "line 1: not valid JSON"),
        ('{"text": "a", "text": "b", "entities": []}', "has the key 'text' twice"),
        ('{"text": ' + "[" * 100_000, "not valid JSON"),
        ([{"text": "a"}], 'line 1: the record has no "entities"'),
        ([{"text": "a", "entities": None}], "'entities': Input should be a valid list"),
        ([{**OURS, "spans": [[10, 12, "PER"]]}], "both 'entities' and 'spans'"),
        ([{**OURS, "document": [1]}], "a document is named by a string or an integer"),
        (with_entity(end=4), "span 0..4 is empty or lies outside a text of 3"),
        (with_entity(start=-1), "span -1..3"),
        (with_entity(start=0.5), "valid integer, got 0.5"),
        ("```json\n" + json.dumps(OURS), "line 1: not valid JSON"),
        ([task({"result": [{"type": "taxonomy", "value": {"start": 3}}]})], "type 'taxonomy'"),
        (with_entity(start=False), "'entities.0.start': Input should be a valid integer"),
        (with_entity(label=3), "'entities.0.label': Input should be a valid string"),
        (with_entity(text="Rome"), "covers 'Rio', but its \"text\" is 'Rome'"),
        ([{"text": TEXT, "label": [[11, 13, "PER"]]}], "If these count UTF-16 .*offsets=utf16"),
        ([{"text": TEXT, "label": [[3, 6, "PER"]]}], "'nn ' in code points and 'Ann' in UTF-16"),
        ([{"text": "a", "answer": "accept", "_view_id": "ner"}], "yes or no to one span"),
        ([DISPUTED], "2 annotations disagree"),
        ([task(annotation(region(3, 6, None)))], "'Ann' in UTF-16"),
        ([task(annotation(region(2, 5, "Amy")))], "covers 'Ann'"),
        ([task(predictions=[annotation()])], "no examples. At line 1: .* nobody has annotated"),
        ([{**task(annotation()), "data": {"a": "x", "b": "y"}}], "which field of the task"),
        ([{"tokens": ["a", "b"], "tags": ["O"]}], "2 words have 1 tags"),
        ([{"tokens": ["a"], "ner_tags": [3]}], "tag 3 is a number with no name"),
        ([{"tokens": ["a"], "pos": ["N"]}], "which fields hold the words and their tags"),
    ],
    ids=short,
)
def test_errors_give_the_line_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
