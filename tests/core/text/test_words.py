import pytest

from surespan.text.words import spelling, split_words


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
def test_treebank(text, expected):
    assert words(text, "treebank/1") == expected.split("|")


@pytest.mark.parametrize(
    ("word", "expected"),
    [("Bogota\u0301", "Bogotá"), ("Amster\xad\ndam", "Amsterdam"), ("’s", "'s"), ("a‑b", "a-b")],
)
def test_spelling(word, expected):
    assert spelling(word) == expected
