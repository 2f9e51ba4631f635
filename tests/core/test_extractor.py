from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given

from surespan import Extractor, InputError, Span
from surespan.backends.backend import Backend
from surespan.backends.base import Output, Stage
from surespan.corpus import read_corpus
from surespan.text.windows import WindowShape
from tests.support import DEV, confidences, spans, tiny
from tests.support.texts import awkward_texts

TEXTS = read_corpus(DEV).texts


@pytest.fixture(scope="module")
def random_tagger(checkpoint):
    """Untrained, so it finds entities everywhere."""
    return Extractor.load(checkpoint).changed(
        window=WindowShape.of_size(16), case_rule="vocabulary/1", context_rule="mentions/1"
    )


@given(text=awkward_texts)
def test_offsets_are_exact_for_any_text(random_tagger, text):
    [entities] = random_tagger.extract([text])
    assert all(left.end <= right.start for left, right in pairwise(entities))
    for entity in entities:
        assert text[entity.start : entity.end] == entity.text == entity.text.strip() != ""
        assert 0 <= entity.confidence <= 1


@pytest.mark.parametrize("backend", ["on_pytorch", "on_onnx"])
def test_an_answer_does_not_depend_on_batch_mates_or_threads(request, backend):
    extractor = request.getfixturevalue(backend)
    together = extractor.extract(TEXTS)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: extractor.extract([text])[0], TEXTS))
    assert len(confidences(together)) > 50
    assert spans(alone) == spans(together)
    assert confidences(alone) == pytest.approx(confidences(together), abs=1e-5)


class NameSpotter(Stage):
    """Tags a name only when it sees both of its words, as a model needs context."""

    provider, max_batch_tokens = "test", 512

    def __init__(self, first, second):
        self.first, self.second = first, second

    def forward(self, pieces, *_):
        tags = np.zeros_like(pieces)
        pair = (pieces[:, :-1] == self.first) & (pieces[:, 1:] == self.second)
        tags[:, :-1][pair] = tiny.TAGS.index("B-PER")
        tags[:, 1:][pair] = tiny.TAGS.index("I-PER")
        return Output(9 * np.eye(len(tiny.TAGS), dtype=np.float32)[tags])


@pytest.mark.parametrize("filler", ["the ", "qzxqz ", "qzx" * 20 + " "])
def test_an_entity_slid_across_every_window_edge_is_found_once(random_tagger, filler):
    tokenizer = random_tagger.encoder.tokenizer
    spotter = Backend(NameSpotter(*tokenizer.pieces("A"), *tokenizer.pieces("B")))
    extractor = Extractor(random_tagger.manifest.changed(case_rule=None), tokenizer, spotter)
    texts = [filler * before + "A B " + filler * (50 - before) for before in range(51)]
    expected = [[Span(text.index("A"), text.index("B") + 1, "PER")] for text in texts]
    assert spans(extractor.extract(texts)) == expected


@pytest.mark.parametrize("context", [None, "mentions/1"])
def test_a_long_text_is_worked_through_in_parts_with_the_same_answer(on_onnx, monkeypatch, context):
    monkeypatch.setattr("surespan.extractor.PART", 500)
    monkeypatch.setattr("surespan.text.batch.PART", 500)
    monkeypatch.setattr("surespan.extractor._AT_A_TIME", 1_000)
    extractor, texts = on_onnx.changed(context_rule=context), ["", " ".join(TEXTS), *TEXTS[:3]]
    whole = extractor.decode_all(extractor.score(texts))
    held, run = [], extractor.backend.run
    monkeypatch.setattr(extractor.backend, "run", lambda rows, **_: held.append(rows) or run(rows))
    found = extractor.extract(texts)
    assert spans(found) == spans(whole)
    assert confidences(found) == pytest.approx(confidences(whole), abs=1e-5)
    assert len(found[1]) > 100
    assert max(map(len, held)) < sum(map(len, held)) / 4


def test_a_label_that_is_named_many_times_is_looked_up_once(on_onnx):
    class Labels(list):
        def __contains__(self, _):
            pytest.fail("the list was searched, in time that grows with its length")

    assert on_onnx.extract(TEXTS, labels=Labels(["LOC"] * 9)) == on_onnx.extract(
        TEXTS, labels=["LOC"]
    )


def test_threshold_and_labels_filter_the_same_entities(on_onnx):
    everything = [entity for found in on_onnx.extract(TEXTS) for entity in found]
    kept = on_onnx.extract(TEXTS, threshold=0.5, labels=iter(["LOC"]))
    expected = [e for e in everything if e.confidence >= 0.5 and e.label == "LOC"]
    assert [entity for found in kept for entity in found] == expected != []


def test_nothing_gives_nothing(on_onnx):
    assert on_onnx.extract([]) == []
    assert on_onnx.extract(iter(["", " \n", "\u200b"])) == [[], [], []]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "Rio"}, "Give a list"),
        ({"texts": ["Rio", None]}, r"texts\[1\] is NoneType"),
        ({"texts": None}, "texts is NoneType"),
        ({"texts": [], "threshold": "0.5"}, "threshold '0.5'"),
        ({"texts": [], "threshold": 90}, "threshold 90"),
        ({"texts": [], "threshold": float("nan")}, "threshold nan"),
        ({"texts": [], "labels": ["CITY"]}, "no label 'CITY'. Choose from .*LOC, MISC, ORG, PER"),
        ({"texts": [], "labels": "PER"}, "Give a list"),
    ],
)
def test_bad_arguments(on_onnx, arguments, message):
    with pytest.raises(InputError, match=message):
        on_onnx.extract(**arguments)


@pytest.mark.parametrize("prefixes", ["BIES", "BILU", "I"])
def test_a_checkpoints_scheme_is_read_from_its_tags(tmp_path, prefixes):
    tags = ["O", *(f"{prefix}-PER" for prefix in prefixes)]
    extractor = Extractor.load(tiny.save_checkpoint(tmp_path, tags=tags))
    assert extractor.manifest.scheme == ("io" if prefixes == "I" else "iobes")
    assert {entity.label for found in extractor.extract(TEXTS) for entity in found} == {"PER"}


def test_an_iob1_checkpoint_is_told_from_its_answers(checkpoint, copy):
    assert Extractor.load(checkpoint).manifest.scheme == "iob2"
    folder = copy(checkpoint)
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder)
    with torch.no_grad():
        model.classifier.bias[[tag.startswith("B-") for tag in tiny.TAGS]] -= 8
    model.save_pretrained(folder)
    assert Extractor.load(folder).manifest.scheme == "iob1"


@pytest.mark.parametrize(("architecture", "size"), [("bert", 34), ("roberta", 32)])
def test_the_window_fits_a_model_with_few_positions(tmp_path, architecture, size):
    tiny.save_checkpoint(tmp_path, architecture, max_position_embeddings=34)
    extractor = Extractor.load(tmp_path)
    assert extractor.manifest.window.size == size
    assert extractor.extract(["to Rio and " * 100])[0][-1].end > 1000


def test_a_tokenizer_with_more_pieces_than_the_model_is_an_error(checkpoint, copy):
    folder = copy(checkpoint)
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder)
    model.resize_token_embeddings(50)
    model.save_pretrained(folder)
    with pytest.raises(InputError, match="but embeddings for only 50"):
        Extractor.load(folder)


def test_a_model_that_lets_padding_leak_in_gets_none(tmp_path, monkeypatch):
    sizes = {"embedding_size": 32, "intra_bottleneck_size": 32, "normalization_type": "layer_norm"}
    options = tiny.ARCHITECTURES["bert"][2] | sizes
    monkeypatch.setitem(tiny.ARCHITECTURES, "mobilebert", ("mobilebert", "wordpiece", options))
    extractor = Extractor.load(tiny.save_checkpoint(tmp_path, "mobilebert"))
    alone = [extractor.extract([text])[0] for text in TEXTS]
    assert not extractor.backend.may_pad
    assert confidences(extractor.extract(TEXTS)) == pytest.approx(confidences(alone), abs=1e-4)
