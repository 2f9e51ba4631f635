import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan import Entity, Extractor, InputError
from surespan.errors import SlowPatternError
from surespan.rules import Rules
from surespan.text.terms import TermMatcher, fold
from tests.support import read_jsonl, short, write_jsonl
from tests.support.texts import awkward_texts

BUILTIN = ["EMAIL", "PHONE", "URL", "IP_ADDRESS", "IBAN", "CREDIT_CARD"]


def found(rules, text, entities=()):
    return [(entity.text, entity.label) for entity in rules.apply(text, entities)]


def by_model(text, name, label):
    return Entity(name, label, text.index(name), text.index(name) + len(name), 0.9)


@pytest.mark.parametrize(
    ("label", "written"),
    [
        ("EMAIL", "maria.o'keefe+news@mail.example.co.uk"),
        ("EMAIL", "r&d.o’neil@example.com"),
        ("EMAIL", "jörg@müller.example"),
        ("PHONE", "+49 89 636 48018"),
        ("PHONE", "(415) 555-2671"),
        ("URL", "https://example.com/wiki/Rust_(metal)?a=1&b=2"),
        ("URL", "www.example.com/maria"),
        ("IP_ADDRESS", "192.0.2.17"),
        ("IP_ADDRESS", "2001:db8::8a2e:370:7334"),
        ("IBAN", "DE89 3704 0044 0532 0130 00"),
        ("IBAN", "GB82WEST12345698765432"),
        ("IBAN", "BE68 5390 0754 7034"),
        ("CREDIT_CARD", "4111-1111-1111-1111"),
        ("CREDIT_CARD", "3782 822463 10005"),
    ],
)
def test_a_builtin_is_found_without_what_stands_around_it(rules, label, written):
    every = rules(builtin=BUILTIN)
    for frame in ["{}", "Use {}.", "😀 ({}), then", "<{}>", '"{}" and more', "宛先は「{}」です"]:
        assert found(every, frame.format(written)) == [(written, label)], frame


@pytest.mark.parametrize(
    "text",
    [
        "DE89 3704 0044 0532 0130 01",
        "4111 1111 1111 1112",
        "(123) 456-7890",
        "192.0.2.256 or 1.2.3.4.5",
        "at 12:30:45 in std::vector",
        "@maria or maria@home",
        "http:// or www.",
    ],
)
def test_what_only_looks_like_one_is_not(rules, text):
    assert found(rules(builtin=BUILTIN), text) == []


def test_national_numbers_follow_the_regions(rules):
    assert found(rules(builtin=["PHONE"]), "612 34 56 78") == []
    assert found(rules(builtin=["PHONE"], phone_regions=["ES"]), "612 34 56 78") != []


@pytest.mark.parametrize(
    ("term", "text", "expected"),
    [
        ("Ann", "Anna, Joann, Ann's and ANN", ["Ann", "ANN"]),
        ("Strauß", "ßß İ STRAUSS.", ["STRAUSS"]),
        ("Ilker", "İİ İLKER ﬁ", ["İLKER"]),
        ("José", "Jose\u0301 and Jose", ["Jose\u0301"]),
        ("Jose", "Jose\u0301", []),
        (
            "Maria Keller",
            "Maria\r\n  Keller, Maria\xa0Keller",
            ["Maria\r\n  Keller", "Maria\xa0Keller"],
        ),
        ("O'Neil", "\ud800 O’Neil", ["O’Neil"]),
        ("山田", "私は山田です", ["山田"]),
        ("기", "김", []),
    ],
    ids=short,
)
def test_a_list_matches_whole_words_however_they_are_written(rules, term, text, expected):
    listed = rules(lists=[{"label": "PER", "terms": [term], "ignore_case": True}])
    assert [written for written, _ in found(listed, text)] == expected


@given(awkward_texts, st.sampled_from(["Straße", "İzmir", "Zoë Ng", "ﬁnn"]), awkward_texts)
def test_offsets_survive_folding(before, term, after):
    written = unicodedata.normalize("NFD", term.upper()) if term != "İzmir" else term.upper()
    text = f"{before} {written} {after}"
    spans = [(start, end) for _, start, end in TermMatcher([fold(term)]).find(text)]
    assert (len(before) + 1, len(before) + 1 + len(written)) in spans
    assert {fold(text[start:end]) for start, end in spans} == {fold(term)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.txt", "Keller, Jörg\n\nAnn Lee".encode()),
        ("names.txt", " Keller, Jörg \r\nAnn Lee\r\n".encode("utf-8-sig")),
        ("names.txt", "Keller, Jörg\r\nAnn Lee\r\n".encode("utf-16")),
        ("names.txt", "Keller, Jörg\r\nAnn Lee\r\n".encode("cp1252")),
        ("names.csv", '"Keller, Jörg"\r\nAnn Lee,\r\n'.encode()),
    ],
)
def test_a_list_as_people_save_it(rules, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    listed = rules(lists=[{"label": "PER", "file": name}])
    assert found(listed, "Ann Lee; Keller, Jörg") == [("Ann Lee", "PER"), ("Keller, Jörg", "PER")]


def test_a_plain_list_keeps_its_quotation_marks(rules, tmp_path):
    (tmp_path / "names.txt").write_text('"Bob" Miller\n')
    listed = rules(lists=[{"label": "PER", "file": "names.txt"}])
    assert found(listed, 'Ask "Bob" Miller.') == [('"Bob" Miller', "PER")]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({}, "rules"),
        ({"builtin": ["MAIL"]}, "EMAIL"),
        ({"pattern": []}, "pattern"),
        ({"builtin": ["PHONE"], "phone_regions": ["UK"]}, "'UK' is unknown"),
        ({"patterns": [{"label": "A", "regex": "(?<=a)b"}]}, "no lookaround"),
        ({"patterns": [{"label": "A", "regex": "a*"}]}, "matches an empty text"),
        ({"patterns": [{"label": "A", "regex": "a(b"}]}, "Put a backslash"),
        ({"patterns": [{"label": "A", "regex": "\bTCK"}]}, "single quotes"),
        ({"phone_regions": [False]}, "only in quotes"),
        ({"never": ["Borrower"]}, "write it as"),
        ({"lists": [{"label": "A"}]}, "give `terms` or a `file`"),
        ({"lists": [{"label": "A", "terms": [" "]}]}, "blank"),
        ({"lists": [{"label": "A", "file": "none.txt"}]}, "none.txt"),
        ({"lists": [{"label": "A", "file": "two.csv"}]}, "line 1: 2 columns"),
        ({"never": [{"label": "PERSON", "terms": ["a"]}]}, "Choose from .*LOC, MISC, ORG, PER"),
    ],
    ids=short,
)
def test_bad_rules_are_refused_with_their_cause(bundle, rules_file, tmp_path, written, message):
    (tmp_path / "two.csv").write_text("Ann,Lee\n")
    with pytest.raises(InputError, match=message):
        Extractor.load(bundle, rules=rules_file(**written))


def test_a_pattern_can_report_a_part_of_its_match(rules):
    pattern = {"label": "ID", "regex": r"id: (?P<entity>\d+)", "ignore_case": True}
    assert found(rules(patterns=[pattern]), "😀\ud800 ID: 42") == [("42", "ID")]


def test_a_pattern_neither_backtracks_nor_runs_on(rules, monkeypatch):
    assert found(rules(patterns=[{"label": "A", "regex": "(a+)+$"}]), "a" * 5_000 + "!") == []
    monkeypatch.setattr("surespan.rules.patterns._SECONDS_FOR_A_CHARACTER", 0)
    with pytest.raises(SlowPatternError, match="Bound its repeats"):
        found(rules(patterns=[{"label": "A", "regex": "a*b|a"}]), "a" * 1_000_000)


def test_the_longer_of_two_stays_and_of_equals_the_rule(rules):
    text = "Ann Lee of Lee Bank, ann@lee.example"
    both = rules(builtin=["EMAIL"], lists=[{"label": "CLIENT", "terms": ["Ann Lee", "Lee"]}])
    entities = [
        by_model(text, *own) for own in [("Ann Lee", "PER"), ("Lee Bank", "ORG"), ("ann", "PER")]
    ]
    expected = [("Ann Lee", "CLIENT"), ("Lee Bank", "ORG"), ("ann@lee.example", "EMAIL")]
    assert found(both, text, entities) == expected


def test_never_drops_its_terms_and_no_longer_name(rules):
    text = "Borrower, Lender and Ann Borrower"
    entities = [
        by_model(text, *own)
        for own in [("Borrower", "PER"), ("Lender", "ORG"), ("Ann Borrower", "PER")]
    ]
    never = rules(never=[{"label": "PER", "terms": ["Borrower", "Lender"]}])
    assert found(never, text, entities) == [("Lender", "ORG"), ("Ann Borrower", "PER")]
    assert found(Rules.from_json(never.as_json()), text, entities) == found(never, text, entities)


def test_a_match_has_no_confidence_and_passes_any_threshold(bundle, rules_file, cli, tmp_path):
    path = rules_file(patterns=[{"label": "TICKET", "regex": r"TCK-\d{6}"}])
    text = "Celeste Abubakar of Poland opened TCK-123456."
    extractor = Extractor.load(bundle, rules=path)
    [[match]] = extractor.extract([text], threshold=1, labels=["TICKET"])
    assert (match.text, match.source, match.confidence) == ("TCK-123456", "rule", None)

    source = write_jsonl(tmp_path / "in.jsonl", [{"text": text}])
    for out in (tmp_path / "out.parquet", tmp_path / "out.jsonl"):
        assert (
            cli("predict", bundle, source, "--out", out, "--rules", path, "--near-misses").code == 0
        )
    [entities] = extractor.extract([text], near_misses=True)
    assert {entity.source for entity in entities} == {"model", "rule"}
    assert read_jsonl(out)[0]["entities"] == [e.as_dict(with_source=True) for e in entities]
    assert cli("predict", bundle, source, "--out", path, "--rules", path).code == 2
