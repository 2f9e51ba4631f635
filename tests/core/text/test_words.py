import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan.text.words import normalized, spelling, split_words


def words(text, rule):
    return [text[word.start : word.end] for word in split_words(text, rule)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("take 500mg, twice", "take|500|mg|,|twice"),
        ("U.S. Jean-Luc's", "U|.|S|.|Jean|-|Luc|'|s"),
        ("Andre\u0301 Amster\xaddam\u200b \ufeffx", "Andre\u0301|Amster\xaddam|x"),
        ("go👩\u200d🚀🇩🇪🇫🇷👍🏽!", "go|👩\u200d🚀|🇩🇪|🇫🇷|👍🏽|!"),
        ("iPhoneを東京タワーで2台", "iPhone|を東京タワーで|2|台"),
        ("दिल्ली में", "दिल्ली|में"),
        ("a\x00b\ud800c\xa0d", "a|b|c|d"),
        ("Paris¹", "Paris|¹"),
    ],
)
def test_fine(text, expected):
    assert words(text, "fine/1") == expected.split("|")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("U.S. St. Jean-Luc AT&T O'Brien", "U.S.|St.|Jean-Luc|AT&T|O'Brien"),
        ("Canada's Canada’s Canadaʼs CANADA'S", "Canada|'s|Canada|’s|Canada|ʼs|CANADA|'S"),
        ("don't we'll Jones' O'Sullivan's", "do|n't|we|'ll|Jones|'|O'Sullivan|'s"),
        ("do n't say 's", "do|n't|say|'s"),
        ("a U.S.-led plan in the U.S..", "a|U.S.-led|plan|in|the|U.S.|."),
        ("J.R.R. Tolkien and P. Simmons", "J.R.R.|Tolkien|and|P.|Simmons"),
        ("Acme Inc. bought Lear Corp.", "Acme|Inc.|bought|Lear|Corp|."),
        ("1. Berg won 6-4 in 2:29.34 for $1,000.", "1.|Berg|won|6-4|in|2:29.34|for|$|1,000|."),
        ('("Porto")... Rome--Oslo Bonn/Kiel', '(|"|Porto|"|)|...|Rome|--|Oslo|Bonn|/|Kiel'),
        ("(https://a.org/Paris), j.berg@a.org.", "(|https://a.org/Paris|)|,|j.berg@a.org|."),
        ("in Rome.Then Jean-\nLuc", "in|Rome|.|Then|Jean-\nLuc"),
    ],
)
@pytest.mark.parametrize("rule", ["treebank/1", "treebank/2"])
def test_treebank(rule, text, expected):
    assert words(text, rule) == expected.split("|")


@pytest.mark.parametrize(
    "marked",
    [
        *["ex|-|Siemens", "Ex|-|Google", "then|-|Chancellor", "manager|-|Helen", "Carter|-|and"],
        *["client|-|Microsoft|-|wants", "Boston|.|then", "boston|.|we", "Carter|1", "Novak|2,3"],
        *["U.S.", "Jean-Luc", "MI5", "G20", "amazon.com", "Amazon.co.uk", "Node.js", "report.pdf"],
        *["al-Assad", "Ki-moon", "Jae-in", "Chicago-based", "Stratford-upon-Avon", "anti-Soviet"],
        *["well-known", "helen.carter1@mail.siemens.example", "COVID-19", "Boeing747"],
    ],
)
def test_glued_words(marked):
    text = marked.replace("|", "")
    assert words(f"a {text} b", "treebank/2") == ["a", *marked.split("|"), "b"]
    assert words(f"a {text} b", "treebank/1")[1].startswith(text[:-2].rstrip(","))


def test_abbreviations_in_lower_case_keep_their_stop():
    assert words("mr. j. smith of acme inc. left", "treebank/2")[:3] == ["mr.", "j.", "smith"]


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
@given(
    st.lists(st.sampled_from("ae\u0301\u0316\u0327\u0344\u0f73\uff9eｶ\u1100\u1161ệ"), min_size=1)
)
def test_a_long_word_is_normalised_as_python_would(form, characters):
    word = "".join(characters) * (1 + 300 // len(characters))
    assert normalized(form, word) == unicodedata.normalize(form, word)


@pytest.mark.parametrize(
    ("word", "expected"),
    [("Bogota\u0301", "Bogotá"), ("Amster\xad\ndam", "Amsterdam"), ("’s", "'s"), ("a‑b", "a-b")],
)
def test_spelling(word, expected):
    assert spelling(word) == expected
