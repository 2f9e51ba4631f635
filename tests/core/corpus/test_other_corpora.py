"""Made-up sentences in the layouts of other public corpora and tools."""

import gzip
import json

import pytest

from surespan import Example, InputError, Span
from surespan.corpus import read_corpus, write_corpus

ANN = Example("Ann Lee is here", (Span(0, 7, "PER"),))
WORDS = ["Ann", "Lee", "is", "here"]
TAGS = ["B-PER", "I-PER", "O", "O"]
SPANISH = "José B-PER\nvivió O\nen O\nEspaña B-LOC\ny O\nBogotá B-LOC\n¿ O\n"


def rows(template, tags=TAGS):
    numbered = enumerate(zip(WORDS, tags, strict=True), start=1)
    return "".join(template.format(n=n, word=word, tag=tag) + "\n" for n, (word, tag) in numbered)


def conllu(*words):
    return "".join(f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n" for n, word, misc in words)


LAYOUTS = {
    "MultiNERD": rows("{n}\t{word}\t{tag}", ["B-PER\tbn:01n\tQ1\tE-book author", *TAGS[1:]]),
    "Few-NERD": rows("{word}\t{tag}", ["PER", "PER", "O", "O"]),
    "OntoNotes": rows("{word}\tNNP\t(TOP(S(NP*\t{tag}"),
    "zero for O": rows("{word}\t{tag}", ["B-PER", "I-PER", "0", "0"]),
    "zero among bare labels": rows("{word}\t{tag}", ["PER", "PER", "0", "0"]),
    "Label Studio's CoNLL": "-DOCSTART- -X- O\n" + rows("{word} -X- _ {tag}"),
    "NamedEntity": rows("{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\tNamedEntity={tag}"),
    "gzip": gzip.compress(rows("{word} {tag}").encode()),
    "spaCy": [{"text": ANN.text, "ents": [{"start": 0, "end": 7, "label": "PER"}]}],
    "Prodigy, merged": [
        {
            "text": ANN.text,
            "answer": "accept",
            "spans": [
                {"start": 0, "end": 7, "label": "PER", "answer": "accept"},
                {"start": 11, "end": 15, "label": "LOC", "answer": "reject"},
            ],
        }
    ],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(read, name):
    assert read(LAYOUTS[name]) == [ANN]


def test_latin_1_is_read_with_a_warning(load):
    sentence = "¿ Cuántos años pasó la señora en la compañía ?"
    more = "".join(f"{word} O\n" for word in sentence.split())
    corpus = load(f"{SPANISH}\n{more}".encode("latin-1"))
    assert corpus.texts == ["José vivió en España y Bogotá ¿", sentence]
    assert corpus.notes == {"took the file for cp1252, in which this is 'José B-PER'": ["line 1"]}


def test_no_encoding_is_guessed_for_a_file_that_is_partly_utf_8(read):
    content = SPANISH.encode("latin-1") + SPANISH.encode()
    with pytest.raises(InputError, match=r"line 1: byte 0x.. is not UTF-8"):
        read(content)


def test_a_cut_gzip_file_says_so(read):
    with pytest.raises(InputError, match="cannot unpack"):
        read(LAYOUTS["gzip"][:-9])


def test_weibo_positions_are_no_part_of_the_text(read):
    content = "在0\tO\n北0\tB-GPE.NAM\n京1\tI-GPE.NAM\n10\tO\n21\tO\n天0\tO\n"
    assert read(content) == [Example("在北京12天", (Span(1, 3, "GPE.NAM"),))]
    assert read("A0 O\nB1 O\nC0 O\n") == [Example("A0 B1 C0")]


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        (("ner=B-ORG", "ner=I-ORG", "ner=E-ORG"), [(0, 15, "ORG")]),
        (("ner=O", "ner=S-ORG", "_"), [(6, 11, "ORG")]),
        (("NE=PER_1", "NE=PER_2", "NE=PER_2-LOC_3"), [(0, 5, "PER"), (6, 15, "PER")]),
    ],
)
def test_conllu_contractions_pass_their_tag_to_their_words(read, tags, spans):
    first, contraction, last = tags
    content = conllu(
        (1, "Banco", first),
        ("2-3", "del", contraction),
        (2, "de", "_"),
        (3, "el", "_"),
        (4, "Sol", last),
    )
    assert read(content) == [Example("Banco de el Sol", tuple(Span(*span) for span in spans))]


def test_jnlpba_abstracts_are_documents(read):
    examples = read("###MEDLINE:17\n\nIL-2\tB-DNA\n\nIt\tO\n\n###MEDLINE:18\n\nWe\tO\n")
    assert [example.document for example in examples] == ["17", "17", "18"]


def test_a_single_document_survives_conll(tmp_path):
    write_corpus([Example("Hi", document="1")], tmp_path / "a.conll")
    assert read_corpus(tmp_path / "a.conll").examples == [Example("Hi", document="1")]


def test_tner_keeps_its_tag_names_beside_its_splits(tmp_path):
    (tmp_path / "label.json").write_text('{"O": 0, "I-PER": 1, "B-PER": 2}')
    (tmp_path / "train.json").write_text(json.dumps({"tags": [2, 1, 0, 0], "tokens": WORDS}))
    assert read_corpus(tmp_path / "train.json").examples == [ANN]


def test_offsets_that_count_words_are_refused(read):
    spans = [{"start": 0, "end": 2, "type": "PER"}]
    record = {"text": ANN.text, "tokens": WORDS, "entities": spans}
    with pytest.raises(InputError, match=r"line 1: a span covers 'An', .* count words"):
        read([record])
    assert read([record], "offsets=codepoint")[0].entities == (Span(0, 2, "PER"),)
