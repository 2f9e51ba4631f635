"""Stored models depend on these spellings: a change needs a new version of the rule."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan.text.case import _Forms, _likeliest_names, _link
from surespan.text.encoder import Encoder
from surespan.text.windows import WindowShape
from tests.support.texts import awkward_texts
from tests.support.vocabulary import tokenizer

RULES = {"sentence_rule": "prose/2", "word_rule": "treebank/2", "window": WindowShape.of_size(64)}
RESTORING = Encoder(tokenizer=tokenizer(), case_rule="vocabulary/1", **RULES)
PLAIN = Encoder(tokenizer=RESTORING.tokenizer, **RULES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("we met helen carter in new york", "We met Helen Carter in New York"),
        ("WE MET HELEN CARTER IN NEW YORK", "We met Helen Carter in New York"),
        ("We Met Helen Carter In New York", "We met Helen Carter in New York"),
        ("i paid the bill of the new car", "I paid the bill of the new car"),
        ("we met bill carter of the bank of england", "We met Bill Carter of the Bank of England"),
        ("we met jean-luc and j. zyxkowski of nato", "We met Jean-Luc and J. Zyxkowski of NATO"),
        ("we signed the leases", "We signed the leases"),
        ("send to helen@carter.com", "Send to helen@carter.com"),
        # Stretches of a sentence that does use case.
        ("The lease is signed by HELEN CARTER", "The lease is signed by Helen Carter"),
        ("The lease of CHICAGO and NATO and XYZ", "The lease of Chicago and NATO and XYZ"),
        ("We met helen carter in Chicago", "We met Helen Carter in Chicago"),
        ("We paid the bill in Chicago", "We paid the bill in Chicago"),
        ("HELEN CARTER", "Helen Carter"),
        ("CHICAGO AT PORTLAND", "CHICAGO AT PORTLAND"),
        ("Helen Carter is in chicago", "Helen Carter is in Chicago"),
        # The writer's own spelling nearby.
        ("We met Bill in York.\nwe paid bill", "We paid Bill"),
        (
            "We met ZYXK in York.\nWE PAID THE ZYXK IN THE NEW CAR",
            "We paid the ZYXK in the new car",
        ),
    ],
)
def test_restored_case(text, expected):
    sentence = RESTORING.encode(text)[-1]
    assert " ".join(sentence.spellings) == expected
    assert sentence.windows == PLAIN.encode(expected)[0].windows


@given(awkward_texts)
def test_nothing_but_case_changes_and_each_change_is_marked(text):
    for restored, plain in zip(RESTORING.encode(text), PLAIN.encode(text), strict=True):
        assert (restored.words, restored.borders) == (plain.words, plain.borders)
        for new, old, recased in zip(
            restored.spellings, plain.spellings, restored.recased, strict=True
        ):
            assert (new != old) == recased
            assert new.lower().upper() == old.lower().upper()


@given(
    st.lists(
        st.tuples(st.sampled_from(["new", "car", "bank"]), st.floats(-6, 6)), min_size=1, max_size=6
    )
)
def test_the_likeliest_names_are_found(words):
    def score(names):
        own = sum(odds for (_, odds), is_name in zip(words, names, strict=True) if is_name)
        pairs = [i for i in range(1, len(words)) if names[i - 1] and names[i]]
        return own + sum(_link(words[i - 1][0], words[i][0]) for i in pairs)

    found = _likeliest_names([_Forms(word, word, odds) for word, odds in words], [0] * len(words))
    best = max(map(score, product([False, True], repeat=len(words))))
    assert score(found) == pytest.approx(best)


def test_an_uncased_tokenizer_is_known():
    assert (tokenizer().is_cased, tokenizer(lowercase=True).is_cased) == (True, False)
