import base64
from itertools import pairwise

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from surespan import Entity, Extractor, InputError, Span
from surespan.corpus import read_corpus
from surespan.redaction.readable import no_names
from surespan.spans import NearMiss
from surespan.text.reading import Reading
from tests.support import DEV, RELEASED
from tests.support.texts import awkward_texts

TEXTS = read_corpus(DEV).texts


def masked(extractor, text, *found, style="label", labels=None, keep=None):
    """As if the model had found the first place of each name. A ? marks a doubtful word."""
    entities = []
    for name, label in found:
        kind, start = NearMiss if "?" in label else Entity, text.index(name)
        entities.append(kind(name, label.strip("?"), start, start + len(name), 0.5))
    return extractor.redactor(labels, keep=keep, style=style, threshold=None)(text, entities).text


def assert_only_the_redactions_changed(text, redacted):
    edges = [0, *(edge for s in redacted.redactions for edge in (s.start, s.end)), len(text)]
    assert edges == sorted(edges)
    assert all(span.start < span.end for span in redacted.redactions)
    kept = [text[start:end] for start, end in list(pairwise(edges))[::2]]
    assert redacted.text == "[REDACTED]".join(kept)


def covered(spans):
    return {at for span in spans for at in range(span.start, span.end)}


def letters_of(text, spans):
    """A delimiter, an escape of one and a greeting are left on purpose."""
    left = covered(Span(*stretch, "") for stretch in no_names(text))
    return {at for at in covered(spans) - left if text[at].isalnum() and text[at - 1 : at] != "\\"}


@given(awkward_texts.filter(bool), st.data())
def test_any_overlapping_finds_are_masked_whole_and_all_else_stays(on_onnx, text, data):
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    one = st.tuples(edges, st.sampled_from(["PER", "LOC"]), st.sampled_from([Entity, NearMiss]))
    found = [kind.in_text(text, label, *at, 0.5) for at, label, kind in data.draw(st.lists(one))]
    redacted = on_onnx.redactor(None, style="mask", threshold=None)(text, found)
    assert_only_the_redactions_changed(text, redacted)
    assert letters_of(text, [e for e in found if not e.near_miss]) <= covered(redacted.redactions)


@given(awkward_texts, st.sampled_from(TEXTS), awkward_texts)
def test_all_that_extract_finds_is_masked_and_all_else_stays(on_onnx, before, middle, after):
    text = before + middle + after
    [redacted] = on_onnx.redact([text], style="mask")
    assert_only_the_redactions_changed(text, redacted)
    assume(Reading(text).text == text)
    assert letters_of(text, on_onnx.extract([text], threshold=0)[0]) <= covered(redacted.redactions)


@pytest.mark.parametrize("head", ["tagger", "mrc"])
def test_a_lower_threshold_masks_all_that_a_higher_one_does_and_more(on_onnx, head):
    extractor = on_onnx if head == "tagger" else Extractor.load(RELEASED / "mrc-bundle")
    text, label = " ".join(TEXTS), extractor.labels[-1:]
    letters = {at for at, character in enumerate(text) if character.isalnum()}
    levels = [
        letters & covered(extractor.redact([text], labels=label, threshold=own)[0].redactions)
        for own in (1, 0.01, 0.00001)
    ]
    assert levels[0] < levels[1] < levels[2]


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("label", "[PER] met [PER] in [LOC]. [PER] and [PER] left [LOC]."),
        ("pseudonym", "[PER_1] met [PER_2] in [LOC_1]. [PER_1] and [PER_2] left [LOC_1]."),
    ],
)
def test_a_name_is_masked_wherever_it_recurs(on_onnx, style, expected):
    text = "Ilka Zworn met Bo Quax in Ulm. Zworn and BO QUAX left ulm."
    found = [("Ilka Zworn", "PER"), ("Bo Quax", "PER"), ("Ulm", "LOC")]
    assert masked(on_onnx, text, *found, style=style) == expected


def test_a_name_takes_no_everyday_word_or_longer_word_with_it(on_onnx):
    assert masked(on_onnx, "And left and Andy came. And!", ("And", "PER")) == (
        "[PER] left and Andy came. [PER]!"
    )


def test_a_surname_that_two_people_share_gets_a_pseudonym_of_its_own(on_onnx):
    found = [("Ilka Zworn", "PER"), ("Bo Zworn", "PER")]
    text = "[PER_1], Ilka Zworn, Bo Zworn and Zworn"
    assert (
        masked(on_onnx, text, *found, style="pseudonym") == "[PER_1], [PER_2], [PER_3] and [PER_4]"
    )


def test_overlaps_merge_and_doubtful_words_join_their_name(on_onnx):
    text = "Ilka van Zworn Bank sued."
    assert masked(on_onnx, text, ("Ilka van Zworn", "PER"), ("Zworn Bank", "ORG")) == "[PER] sued."
    assert (
        masked(on_onnx, text, ("Ilka", "PER"), ("van", "PER?"), ("Zworn", "PER?"))
        == "[PER] Bank sued."
    )
    assert (
        masked(on_onnx, text, ("Ilka", "PER"), ("Bank", "ORG"), labels=["ORG"])
        == "Ilka van Zworn [ORG] sued."
    )


def test_rules_add_and_spare(bundle, rules):
    written = {"builtin": ["EMAIL"], "never": [{"terms": ["Borrower"]}]}
    extractor = Extractor.load(bundle, rules=rules(**written))
    text = "Borrower is Ilka Borrower (ilka@zworn.example). Borrower pays."
    found = [("Borrower", "PER"), ("Ilka Borrower", "PER")]
    assert masked(extractor, text, *found) == "Borrower is [PER] ([EMAIL]). Borrower pays."
    assert extractor.redact([text], labels=["EMAIL"])[0].redactions == [Span(27, 45, "EMAIL")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": []}, "labels is empty"),
        ({"labels": ["MAIL"]}, "no label 'MAIL'"),
        ({"keep": ["MAIL"]}, "no label 'MAIL'"),
        ({"keep": ["PER"], "labels": ["PER"]}, "PER is in labels and in keep"),
        ({"labels": "PER"}, "Give a list"),
        ({"style": "stars"}, "pseudonym"),
        ({"threshold": 2}, "from 0 to 1"),
    ],
)
def test_bad_arguments_are_refused(on_onnx, options, message):
    with pytest.raises(InputError, match=message):
        on_onnx.redact(["Ann"], **options)


def test_each_half_of_a_double_name_recurs(on_onnx):
    found = ("Ann Zworn-Qirk", "PER")
    assert masked(on_onnx, "Ann Zworn-Qirk: /srv/qirk/", found) == "[PER]: /srv/[PER]/"


def test_the_detectors_are_on_and_labels_turns_off_none_of_them_nor_a_rule(bundle, rules):
    listed = rules(patterns=[{"label": "CASE", "regex": r"c-\d+"}], builtin=["URL"])
    text = "Ring Ilka on +44 20 7946 0958, card 4539 1488 0343 6467, c-17 in Ulm"
    found = [("Ilka", "PER"), ("Ulm", "LOC")]
    assert masked(Extractor.load(bundle), text, *found) == (
        "Ring [PER] on [PHONE], card [CREDIT_CARD], c-17 in [LOC]"
    )
    assert masked(Extractor.load(bundle, rules=listed), text, *found, labels=["PER"]) == (
        "Ring [PER] on [PHONE], card [CREDIT_CARD], [CASE] in Ulm"
    )


def test_a_phone_number_is_masked_across_a_line_break_and_in_a_column(on_onnx):
    text = "on +44 20\n7946 0958, or (415)\r\n555-2672:\n+1 415 555 2671\n212 555 2671"
    assert masked(on_onnx, text) == "on [PHONE], or [PHONE]:\n[PHONE]\n[PHONE]"


def test_a_kept_label_stays_whoever_finds_it_or_doubts_it(bundle, rules):
    extractor = Extractor.load(bundle, rules=rules(lists=[{"label": "LOC", "terms": ["Jena"]}]))
    text = "Zworn (zworn@mail.example, 10.1.2.3) left Ulm for Jena"
    found = [("Zworn", "PER"), ("Ulm", "LOC"), ("Ulm", "ORG?")]
    assert masked(extractor, text, *found, keep=["EMAIL", "LOC"]) == (
        "[PER] (zworn@mail.example, [IP_ADDRESS]) left Ulm for Jena"
    )


def test_extract_reports_a_detector_only_when_it_is_named(on_onnx):
    text = ["write to a@mail.example or 10.1.2.3"]
    assert {entity.source for entity in on_onnx.extract(text)[0]} <= {"model"}
    assert [entity.span for entity in on_onnx.extract(text, labels=["EMAIL"])[0]] == [
        Span(9, 23, "EMAIL")
    ]


@given(st.lists(st.sampled_from(["Ilka", "Zwörn", "met", "Bo", "名前"]), min_size=4, max_size=60))
def test_no_part_of_a_text_in_base64_passes(on_onnx, words):
    block = base64.encodebytes(" ".join(words).encode()).decode()
    assert masked(on_onnx, f"see:\n{block}\nbye") == "see:\n[ENCODED]\n\nbye"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("From: =?utf-8?Q?J=FCrgen_Zworn?= now", "From: [ENCODED] now"),
        ("From: =?utf-8?q?J=C3=BCrgen?=\n\nhi", "From: [ENCODED]\n\nhi"),
        ("word " * 12 + "4539 1488 0343 =\n6467", "[ENCODED]"),
        ("our new colleague, Ilka Zwo=\nrn", "[ENCODED]"),
        ("s=" + base64.urlsafe_b64encode("имя: Иван Петров???".encode()).decode(), "s=[ENCODED]"),
        ("h=" + b"Ilka Zworn left".hex(), "h=[ENCODED]"),
        ("dear M=FCller, hi", "dear [ENCODED], hi"),
        ("hi J=C3=BCrgen Zworn", "[ENCODED]"),
        ("word " * 14 + "Zwo=\r\nrn left", "[ENCODED]"),
        (r"{\rtf1 Zw\'f6rn}", "[ENCODED]"),
        ("internationalisation getElementsByTagName /usr/Local/Share/Doc\nx=FF pw=\nid=2", None),
        ("da39a3ee5e6b4b0d3255bfef95601890afd80709" * 2 + " " + "=" * 75, None),
    ],
)
def test_what_is_encoded_is_masked_unread(on_onnx, text, expected):
    assert masked(on_onnx, text) == (expected or text)
    assert masked(on_onnx, text, keep=["ENCODED", "SECRET", "ID"]) == text
