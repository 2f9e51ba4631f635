"""LightTag, Presidio's samples, DyGIE, i2b2 and HIPE. Every text here is made up."""

import json
import re

import pytest

from surespan import InputError
from surespan.corpus import read_corpus

TEXT = "Odile Marchetti moved to Graz."
EXPECTED = [("Odile Marchetti", "PER"), ("Graz", "LOC")]
BOUNDS = [(0, 15), (25, 29)]


def mentions(corpus):
    return [(e.text[s.start : s.end], s.label) for e in corpus.examples for s in e.entities]


def spans(start, end, label, text, **others):
    return [
        {start: bounds[0], end: bounds[1], label: name, text: written, **others}
        for bounds, (written, name) in zip(BOUNDS, EXPECTED, strict=True)
    ]


@pytest.mark.parametrize("tag", ["tag", "tag_name"])
def test_lighttag_without_what_was_turned_down_or_never_seen(load, tag):
    marks = spans("start", "end", tag, "value", correct=None)
    marks.append({**marks[1], tag: "ORG", "correct": False})
    marks.append({"start": None, "end": None, tag: "RELATION", "value": None, "correct": None})
    examples = [
        {"content": TEXT, "annotations": marks, "metadata": {}},
        {"content": "Nothing here.", "annotations": [], "seen_by": [{"annotator_id": 1}]},
        {"content": "Ann left.", "annotations": [], "seen_by": []},
    ]
    corpus = load(json.dumps({"id": "job", "examples": examples}, indent=1))
    assert (corpus.texts, mentions(corpus)) == ([TEXT, "Nothing here."], EXPECTED)


def test_presidios_samples_are_checked_against_their_values(load):
    marks = spans("start_position", "end_position", "entity_type", "entity_value")
    assert mentions(load([{"full_text": TEXT, "masked": "{{name}}", "spans": marks}])) == EXPECTED
    with pytest.raises(InputError, match="but its \"text\" is 'Odile Marchetti'"):
        load([{"full_text": f"Dr {TEXT}", "spans": marks}])


def test_the_fields_of_any_other_span_can_be_named(load):
    records = [{"text": TEXT, "spans": spans("from", "to", "kind", "quote")}]
    with pytest.raises(InputError, match="::start=FIELD,end=FIELD,label=FIELD"):
        load(records)
    assert mentions(load(records, "start=from,end=to,label=kind")) == EXPECTED
    with pytest.raises(InputError, match=r"end=stop names no field.*'from', 'to'"):
        load(records, "start=from,end=stop,label=kind")
    with pytest.raises(InputError, match="no option 'label'"):
        load([{"tokens": ["Ann"], "ner_tags": ["B-PER"]}], "label=PER")


def test_offsets_that_no_word_can_settle_are_announced(load):
    records = [{"text": "😀私は山田です", "label": [[4, 6, "PER"]]}]
    [remark] = load(records).notes
    assert remark.endswith("::offsets=utf16")
    assert mentions(load(records, "offsets=utf16")) == [("山田", "PER")]


def test_dygie_counts_words_across_sentences(load):
    sentences = [["Odile", "Marchetti", "resigned", "."], ["So", "."], ["She", "left", "Graz"]]
    record = {
        "doc_key": "d1",
        "sentences": sentences,
        "ner": [[[0, 1, "PER"]], [], [[8, 8, "LOC"]]],
    }
    corpus = load([record])
    assert mentions(corpus) == EXPECTED
    assert [example.document for example in corpus.examples] == ["d1"] * 3
    with pytest.raises(InputError, match=r"sentence 3: .*counting from 6"):
        load([{**record, "ner": [[], [], [[2, 2, "LOC"]]]}])
    with pytest.raises(InputError, match="'ner': Field required"):
        load([{"doc_key": "d1", "sentences": sentences}])


def xml(text, tags):
    start = '<?xml version="1.0" encoding="UTF-8" ?>\n<deIdi2b2>\n'
    return f"{start}<TEXT><![CDATA[{text}]]></TEXT>\n<TAGS>\n{tags}\n</TAGS>\n</deIdi2b2>\n"


I2B2 = (
    '<NAME id="P0" start="0" end="15" text="Odile Marchetti" TYPE="PER" comment="" />'
    '<PLACE id="P1" start="25" end="29" text="Graz" TYPE="LOC" comment="" />'
)
MAE = '<PER spans="0~5,6~15" text="Odile ... Marchetti"/><LOC spans="25~29"/><LINK fromID="P0"/>'


@pytest.mark.parametrize(
    "content",
    [
        xml(TEXT, I2B2),
        xml(TEXT, MAE),
        xml("Odile Marchetti came\r\nto Graz.", I2B2).replace("\n<", "<"),
    ],
    ids=["i2b2", "MAE", "CRLF"],
)
def test_xml_with_a_text_and_its_tags(load, content):
    assert mentions(load(content)) == EXPECTED


def test_a_folder_of_xml_is_one_corpus(tmp_path):
    for name, tags in [("1.xml", I2B2), ("2.xml", "")]:
        (tmp_path / name).write_text(xml(TEXT, tags))
    corpus = read_corpus(f"{tmp_path}::label=element")
    assert (len(corpus.examples), set(corpus.labels)) == (2, {"NAME", "PLACE"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xml(TEXT, I2B2)[:-30], "not valid XML"),
        (xml(f"Dr {TEXT}", I2B2), "but its \"text\" is 'Odile Marchetti'"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a><TEXT>&b;</TEXT><TAGS/></a>', "declares an entity"),
        ("<DOC><TEXT><PER>Odile</PER> left</TEXT></DOC>", "one <TEXT> of plain text"),
    ],
    ids=["cut", "shifted", "entity", "inline"],
)
def test_other_xml_is_refused_with_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_the_hint_for_hipes_columns_can_be_followed(load):
    rows = [("Odile", "B-PER"), ("Marchetti", "I-PER"), ("#", "O"), ("Graz", "B-LOC"), (".", "O")]
    lines = ["TOKEN\tNE-COARSE-LIT\tNE-COARSE-METO\tNE-FINE-LIT\tNEL-LIT\tMISC"]
    for document in ("a", "b"):
        lines += [
            f"# hipe2022:document_id = {document}",
            "# hipe2022:language    = en",
            "# hipe2022:applicable_columns = TOKEN NE-COARSE-LIT NE-FINE-LIT MISC",
            *(f"{word}\t{tag}\t_\t{tag if tag == 'O' else tag + '.x'}\t_\t_" for word, tag in rows),
            "",
        ]
    with pytest.raises(InputError, match=r"columns 2 \('NE-COARSE-LIT'\) and 4") as error:
        load("\n".join(lines))
    corpus = load("\n".join(lines), re.search("::(.*)", str(error.value))[1])
    assert mentions(corpus) == EXPECTED * 2
    assert [(e.document, e.fields["language"]) for e in corpus.examples] == [
        ("a", "en"),
        ("b", "en"),
    ]
