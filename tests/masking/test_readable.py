"""Names that recur, pseudonyms, and what must stay. The model's answers are given here."""

import csv
import io
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan import Entity, Extractor
from surespan.spans import NearMiss
from surespan.text.reading import Reading
from tests.masking.test_redaction import masked
from tests.support import read_jsonl, short, write_jsonl
from tests.support.texts import awkward_texts

VALUES = [
    "ilka@mail.example",
    "https://a.example/x?y=1,2",
    "+44 20 7946 0958",
    "password: a,b;c",
    "Flat 3, 17 Elm Grove",
    "March 3, 2021",
    "Zwörn, Ilka",
    'Bo "Q" Quax',
    "C:\\Users\\bo\\new",
    "met",
]
cells = st.lists(st.sampled_from([*VALUES, " ", "\n", "\t", '"', ","]), max_size=5).map("".join)


def people(*names):
    return [(name, "PER") for name in names]


@given(awkward_texts)
def test_a_readings_characters_map_back_in_order_and_cut_no_escape(text):
    for written in (text, json.dumps(text), quote(text, errors="replace")):
        reading = Reading(written)
        spans = [reading.written_span(at, at + 1) for at in range(len(reading.text))]
        edges = [0, *(edge for span in spans for edge in span), len(written)]
        assert edges == sorted(edges)
        assert all(start < end for start, end in spans)


@given(st.text("aZ9 é名😀\"\\\n\t'", max_size=30))
def test_the_reading_of_a_json_string_is_that_string(text):
    written = json.dumps(text)
    reading = Reading(written)
    assert reading.text == f'"{text}"'
    for at, character in enumerate(text, start=1):
        start, end = reading.written_span(at, at + 1)
        assert json.loads(f'"{written[start:end]}"') == character


def test_the_model_reads_what_is_escaped(on_onnx):
    text = "Maria Keller joined Siemens in Munich."

    def hidden(space):
        written = text.replace(" ", space)
        [redacted] = on_onnx.redact([written])
        parts = [written[span.start : span.end] for span in redacted.redactions]
        return "".join(parts).replace(space, "")

    assert "Keller" in hidden(" ")
    for space in ("_", "%20", "&nbsp;", "\\u0020"):
        assert hidden(space) == hidden(" ")


@given(
    st.lists(
        cells | st.sampled_from([4156824471, -4156824471, 4156824471.0, 7]), min_size=1, max_size=4
    )
)
def test_masked_json_still_parses(on_onnx, values):
    text = json.dumps({f"k{number}": value for number, value in enumerate(values)})
    redacted = on_onnx.redact([text], threshold=0.001)[0].text
    assert len(json.loads(redacted, object_pairs_hook=list)) == len(values)
    assert "4156824471" not in redacted


def test_json_in_a_json_string_still_parses(on_onnx):
    inner = {"to": "To:\njürgen@mail.example\n", "tel": 4156824471}
    assert json.loads(json.loads(masked(on_onnx, json.dumps(json.dumps(inner))))) == {
        "to": "To:\n[EMAIL]\n",
        "tel": "[PHONE]",
    }


@given(st.lists(st.lists(cells, min_size=3, max_size=3), min_size=1, max_size=3))
def test_a_masked_csv_line_keeps_its_cells(on_onnx, rows):
    written = io.StringIO()
    csv.writer(written).writerows(rows)
    text = on_onnx.redact([written.getvalue()], threshold=0.001)[0].text
    assert list(map(len, csv.reader(io.StringIO(text, newline="")))) == [3] * len(rows)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("jurgen zworn, JUERGEN ZWOERN", "[PER_1], [PER_1]"),
        ("jurgenzworn.pdf and zwornjurgen", "[PER_1].pdf and [PER_1]"),
        ("cv_jzworn_2.doc", "cv_[PER_1]_2.doc"),
        ("ZwornCV2024 and zworn88", "[PER_1]CV2024 and [PER_1]88"),
        ("/srv/thezwornfiles/a", "/srv/[PER_1]/a"),
        ("q=J%C3%BCrgen%20Zw%C3%B6rn&x", "q=[PER_1]&x"),
        ("Ju\u0308rgen Zwo\u0308rn", "[PER_1]"),
        ("the zwornish way", "the zwornish way"),
    ],
    ids=short,
)
def test_a_name_recurs_in_other_spellings(on_onnx, later, expected):
    text = f"Jürgen Zwörn: {later}"
    found = ("Jürgen Zwörn", "PER")
    assert masked(on_onnx, text, found, style="pseudonym") == f"[PER_1]: {expected}"


@pytest.mark.hub
def test_a_name_that_is_an_everyday_word_recurs_where_it_is_used_as_one():
    text = "Mark Baker will mark it, as a baker does. baker agrees. Thanks, mark\nmark_cv.pdf"
    assert masked(Extractor.load("default"), text, ("Mark Baker", "PER")) == (
        "[PER] will mark it, as a baker does. [PER] agrees. Thanks, [PER]\n[PER]_cv.pdf"
    )


@pytest.mark.hub
def test_a_slight_doubt_about_an_everyday_word_masks_it_only_on_request():
    model, text = Extractor.load("default"), "Convention, Zworn, Court, Ulm Treaty"
    doubts = [("MISC", 0, 10), ("MISC", 12, 17), ("ORG", 19, 24), ("MISC", 30, 36)]
    found = [NearMiss.in_text(text, *doubt, 0.05) for doubt in doubts]
    found.append(Entity.in_text(text, "MISC", 26, 29, 0.9))
    rest = ", [MISC], [ORG], [MISC]"
    assert model.redactor(None, threshold=None)(text, found).text == f"Convention{rest}"
    assert model.redactor(None, threshold=0.03)(text, found).text == f"[MISC]{rest}"


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("Mr Zworn accused Mrs Zworn.", ["Zworn"], "[PER_1] accused [PER_2]."),
        ("Bo Zworn, Mr Zworn, Mrs. Zworn", ["Bo Zworn"], "[PER_1], [PER_2], [PER_3]"),
        (
            "Ilka Zworn left. Ms Zworn, Dr. Zworn",
            ["Ilka Zworn"],
            "[PER_1] left. [PER_1], Dr. [PER_1]",
        ),
        (
            "Ilka Zworn; Zworn, Ilka; I. Zworn; B. Zworn",
            ["Ilka Zworn", "Zworn, Ilka", "I. Zworn", "B. Zworn"],
            "[PER_1]; [PER_1]; [PER_1]; [PER_2]",
        ),
        (
            "Ilka (Illy) Zworn met Quax. Illy is Ilka Zworn.",
            ["Ilka", "Illy", "Zworn", "Quax", "Ilka Zworn"],
            "[PER_1] ([PER_1]) [PER_1] met [PER_2]. [PER_1] is [PER_1].",
        ),
        ("+44 20 7946 0958, 020 7946 0958, 020 7946 0959", [], "[PHONE_1], [PHONE_1], [PHONE_2]"),
        ("4539-1488-0343-6467 is 4539148803436467", [], "[CREDIT_CARD_1] is [CREDIT_CARD_1]"),
    ],
    ids=short,
)
def test_pseudonyms_keep_people_apart(on_onnx, text, names, expected):
    assert masked(on_onnx, text, *people(*names), style="pseudonym") == expected


def test_a_placeholder_is_not_masked_again(on_onnx):
    text = "[PER_1] of [REDACTED], per [ZWORN]. password: '[SECRET],[SECRET]'"
    found = people("PER", "REDACTED", "ZWORN")
    assert masked(on_onnx, text, *found) == text.replace("ZWORN", "[PER]")


def test_a_greeting_a_field_and_a_weekday_are_no_names(on_onnx):
    text = "Hi Zworn, Tel: none. On Mon, or with Bo Mon"
    found = [("Hi", "PER?"), ("Tel", "LOC"), ("Mon", "PER"), *people("Zworn", "Bo Mon")]
    assert masked(on_onnx, text, *found) == "Hi [PER], Tel: none. On Mon, or with [PER]"


def test_a_sure_name_is_no_weekday_and_a_threshold_spares_no_word(on_onnx):
    text = "I spoke to Thu today"
    for confidence, threshold in [(0.9, None), (0.4, 0.03)]:
        found = [Entity.in_text(text, "PER", 11, 14, confidence)]
        assert on_onnx.redactor(None, threshold=threshold)(text, found).text.count("[PER]") == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Nuri Zworn is CORP\\nuri", "[PER] is CORP\\[PER]"),
        ("Nuri Zworn, password: ab1|#!%", "[PER], password: [SECRET]|[SECRET]"),
        ('{"Nuri Zworn": 1, "token": -12.5e3}', '{"[PER]": 1, "token": "[SECRET]"}'),
    ],
)
def test_no_part_of_a_value_is_left(on_onnx, text, expected):
    assert masked(on_onnx, text, ("Nuri Zworn", "PER")) == expected


def test_a_users_pattern_is_masked_whole_as_written_or_decoded(bundle, rules):
    written = [{"label": "SUM", "regex": r"1,\d+"}, {"label": "RAW", "regex": "x%40y|a@b"}]
    model = Extractor.load(bundle, rules=rules(patterns=written))
    assert masked(model, "1,200 x%40y a%40b") == "[SUM] [RAW] [RAW]"


def test_a_name_in_two_cells_leaves_both(on_onnx):
    text = "7,Zworn,Ilka,x"
    found = [Entity.in_text(text, "PER", 2, 12, 0.9)]
    assert on_onnx.redactor(None, threshold=None)(text, found).text == "7,[PER],[PER],x"


def test_the_names_of_a_rows_fields_are_cues(cli, bundle, tmp_path):
    row = {"text": "", "login": {"password": "4821937"}, "ssn": 536482719, "order_id": 4156824471}
    write_jsonl(tmp_path / "in.jsonl", [row])
    cli("redact", bundle, tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl")
    [out] = read_jsonl(tmp_path / "out.jsonl")
    assert (out["login"], out["ssn"]) == ({"password": "[SECRET]"}, "[ID]")
    assert out["order_id"] == row["order_id"]
