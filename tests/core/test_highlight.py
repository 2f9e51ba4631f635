"""Results as a notebook shows them."""

import html
import pickle
import re

from hypothesis import given
from hypothesis import strategies as st

from surespan.highlight import UNPRINTABLE, Entities, EntitiesByText
from surespan.spans import Entity, NearMiss, RuleMatch
from tests.support.texts import awkward_texts

TEXT = "<b>Maria Keller</b> paid $5 to Bank of <script>alert(1)</script> Oslo for $6."


def entity(words, label, confidence, kind=Entity):
    return kind.in_text(TEXT, label, TEXT.index(words), TEXT.index(words) + len(words), confidence)


def test_a_result_is_still_a_list_of_lists(on_onnx):
    texts = ["Maria Keller joined Siemens.", ""]
    found = on_onnx.extract(texts, threshold=0)
    assert found == on_onnx.find(texts) == pickle.loads(pickle.dumps(found))
    assert repr(found) == repr(on_onnx.find(texts))
    assert found._repr_html_().count("<mark") == len(found[0]) > 0
    assert b"joined" not in pickle.dumps(found)
    assert pickle.loads(pickle.dumps(found))._repr_html_() is None


def test_a_browser_shows_each_entity_with_its_confidence(page):
    found = [
        entity("Maria Keller", "<i>PER", 0.9999),
        entity("Keller", "ORG", 0.04, NearMiss),
        entity("$5", "MONEY", None, RuleMatch),
        entity("Bank of <script>alert(1)</script> Oslo", "ORG", 0.5),
        entity("Oslo", "LOC", 0.75),
    ]
    page.set_content(EntitiesByText([Entities(found, TEXT)])._repr_html_())
    assert page.locator("mark").all_inner_texts() == [
        "Maria Keller <i>PER 0.99",
        "$5 MONEY, by a rule",
        "Bank of <script>alert(1)</script> Oslo ORG 0.50",
        "Oslo LOC 0.75",
        "Keller ORG 0.04, a near miss",
    ]
    assert page.locator("script, b, i").count() == 0


@given(awkward_texts, st.lists(st.integers(0, 200), max_size=8, unique=True))
def test_the_text_is_drawn_whole_and_once(text, offsets):
    cuts = sorted(offset for offset in offsets if offset <= len(text))
    spans = zip(cuts[::2], cuts[1::2], strict=False)
    drawn = Entities([Entity.in_text(text, "X", *span, 0.5) for span in spans], text)._repr_html_()
    bare = re.sub(r" <small.*?</small>|<[^>]*>", "", drawn)
    assert html.unescape(bare) == UNPRINTABLE.sub("\ufffd", text)


def test_a_large_result_is_cut_short():
    text = "Oslo " * 100_000
    found = Entities([Entity("Oslo", "LOC", at, at + 4, 0.5) for at in range(0, 500_000, 5)], text)
    assert found._repr_html_().count("<mark") == 2_000
    assert "490000 more characters" in found._repr_html_()
    assert "980 more texts" in EntitiesByText([Entities([], "a")] * 1_000)._repr_html_()
