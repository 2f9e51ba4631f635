import json
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from surespan import Entity, Span
from surespan.bulk.doubt import by_worth, worth
from surespan.bulk.label_studio import ReviewTasks, labeling_config
from surespan.bulk.rows import InputRow
from surespan.corpus import read_corpus
from surespan.io.text import encodable
from tests.support import read_jsonl, write_jsonl
from tests.support.bulk import numbered_records
from tests.support.texts import awkward_texts


def accepted(tasks):
    """As Label Studio exports them once each prediction has been submitted."""
    return [
        {"id": number, "data": task["data"], "annotations": task["predictions"], "predictions": [1]}
        for number, task in enumerate(tasks, 1)
    ]


def test_it_holds_the_most_doubtful_texts_with_all_their_entities(cli, bundle, on_onnx, tmp_path):
    records = numbered_records(150)
    source, review = write_jsonl(tmp_path / "in", records), tmp_path / "review.json"
    options = ["--review", review, "--review-size", 10, "--threshold", 1]
    assert cli("predict", bundle, source, "--out", tmp_path / "out", *options).code == 0
    assert not any(row["entities"] for row in read_jsonl(tmp_path / "out"))

    found = on_onnx.extract([record["text"] for record in records[:100]], threshold=0)
    chosen, seen = [], set()
    while len(chosen) < 10:
        left = [i for i in range(100) if found[i] and i not in chosen]
        chosen.append(max(left, key=lambda i: worth(records[i]["text"], found[i], seen)))
        seen.update(*(entity.text.casefold().split() for entity in found[chosen[-1]]))
    tasks = json.loads(review.read_bytes())
    assert [task["data"]["id"] % 100 for task in tasks] == chosen
    review.write_text(json.dumps(accepted(tasks)))
    assert read_corpus(review).gold == [tuple(e.span for e in found[i]) for i in chosen]


def test_a_short_text_comes_first_and_a_name_counts_once():
    def text(words, name, confidence):
        return name + " and" * words, [Entity(name, "PER", 0, len(name), confidence)]

    texts = [text(40, "Ann", 0.1), text(4, "Bo", 0.5), text(4, "BO", 0.4), text(4, "Cy", 0.9)]
    assert worth(*texts[1]) == 0.5 / 10
    assert list(by_worth(texts)) == [2, 0, 3, 1]


def test_corrections_come_back_as_a_corpus(cli, bundle, tmp_path):
    texts = [f"👩\u200d🚀 𝒜 {record['text']} 🇩🇪 Zoë" for record in numbered_records(10)]
    source = write_jsonl(tmp_path / "in", [{"body": text, "document": "d"} for text in texts])
    review, options = tmp_path / "review.json", ["--text-field", "body"]
    assert cli("predict", bundle, source, "--out", "-", "--review", review, *options).code == 0

    tasks, right = accepted(json.loads(review.read_bytes())), []
    for task in tasks:
        text, result = task["data"]["text"], task["annotations"][0]["result"]
        result[0]["value"]["labels"] = ["FIXED"]
        # Label Studio counts code points.
        missed = {"start": len(text) - 3, "end": len(text), "text": "Zoë", "labels": ["NEW"]}
        result.append({"type": "labels", "from_name": "label", "to_name": "text", "value": missed})
        values = [region["value"] for region in result]
        right.append(sorted((value["text"], value["labels"][0]) for value in values))
    review.write_text(json.dumps(tasks))
    examples = read_corpus(review).examples
    assert len(examples) > 5
    assert [
        sorted((e.text[s.start : s.end], s.label) for s in e.entities) for e in examples
    ] == right
    assert {(e.text in texts, e.document) for e in examples} == {(True, "d")}


@settings(max_examples=60)
@given(st.lists(awkward_texts.map(encodable), min_size=3, max_size=3))
def test_any_text_with_nested_entities_round_trips(tmp_path_factory, parts):
    before, inside, after = parts
    outer = f"Bank{inside}of X"
    text, end = before + outer + after, len(before) + len(outer)
    spans = (Span(len(before), end, "ORG"), Span(end - 1, end, "LOC"))
    entities = [Entity(text[s.start : s.end], s.label, s.start, s.end, 0.5) for s in spans]
    path = tmp_path_factory.getbasetemp() / "review.json"
    review = ReviewTasks(path, 1, "m", source=path)
    review.consider(InputRow("line 1", {}, text, 1), entities)
    review.write([])
    path.write_text(json.dumps(accepted(json.loads(path.read_bytes()))))
    [example] = read_corpus(path).examples
    assert (example.text, example.entities) == (text, spans)


def test_labels_stay_text_in_the_labeling_config():
    labels = ['R&D "lab"', "<PER>"]
    view = ElementTree.fromstring(labeling_config(labels))
    assert [label.get("value") for label in view.iter("Label")] == labels
