import pytest

from surespan import Example, InputError, Span
from tests.support import short

CONLL = "-DOCSTART- X O\n\nAnn N B-PER\nLee N I-PER\n# S O\n\n-DOCSTART- X O\n\nRio N B-big-city\n"
DOCUMENTS = [
    Example("Ann Lee #", (Span(0, 7, "PER"),), "1"),
    Example("Rio", (Span(0, 3, "big-city"),), "2"),
]
PLAIN = 'Ann B-PER\nLee I-PER\n, O\n" O\n\nto O\nRio B-LOC\n'
CSV = 'sentence,word,tag\n1,Ann,B-PER\n1,Lee,I-PER\n1,",",O\n1,"""",O\n2,to,O\n2,Rio,B-LOC\n'
EXAMPLES = [Example('Ann Lee , "', (Span(0, 7, "PER"),)), Example("to Rio", (Span(3, 6, "LOC"),))]
BARE_CSV = 'Ann,B-PER\nLee,I-PER\n",",O\n"""",O\n,\nto,O\nRio,B-LOC\n'


def each_row(template, numbers=(1, 2, 3, 4, None, 1, 2)):
    rows = [line.split() for line in PLAIN.splitlines()]
    lines = [template.format(*row, n) if row else "" for row, n in zip(rows, numbers, strict=True)]
    return "\n".join(lines)


@pytest.mark.parametrize(
    "content",
    [
        CONLL,
        CONLL.replace(" ", "\t").replace("\n\n", "\n\t\n\n"),
        CONLL.replace("B-", "I-").rstrip(),
        CONLL.replace("I-PER", "L-PER").replace("B-big", "U-big"),
        CONLL.replace("I-PER", "E-PER").replace("B-big", "S-big"),
        CONLL.replace("X O\n\n", "X O\n"),
        CONLL.replace("Ann", "# id 17\tdomain=x\nAnn"),
        CONLL.replace("-DOCSTART- X O\n", "# newdoc"),
        CONLL.replace("-DOCSTART- X O", "# document_id = {}").format(1, 2),
    ],
    ids=short,
)
def test_documents(read, content):
    assert read(content) == DOCUMENTS


@pytest.mark.parametrize("content", [PLAIN, PLAIN.replace(" ", "\t"), CSV], ids=short)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: text.encode("utf-32"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\r") + "\n",
        lambda text: text.replace("\n", "\r\r\n"),
        lambda text: text.replace("\n", " \n"),
        lambda text: f"\n\n{text}\n \n\n",
    ],
)
def test_how_a_file_was_saved_changes_nothing(read, content, save):
    assert read(save(content)) == EXAMPLES


@pytest.mark.parametrize(
    "content",
    [
        each_row("{1}\t{0}"),
        each_row("{2}\t{0}\t{1}\t-\tkim"),
        each_row("{2}\t{0}\t{1}").replace("\n\n", "\n"),
        each_row("{0} _ _ {1}"),
        each_row("{0} NN B-NP {1}"),
        each_row("  {0}    {1}"),
        each_row("{2}\t{0}\t{1}").replace("2\tLee", "\n2\tLee"),
        each_row("{2}\t{0}\t{1}", range(7)),
        '"# text = Ann Lee , """\t\n' + each_row("{0}\t{1}").replace('"', '""""'),
        BARE_CSV.replace("to,", "# text = to Rio,,\nto,"),
        each_row("en:{0}\t{1}"),
        each_row("{0}\t{1}").replace("Ann\t", "Ann\t\t"),
        each_row("{0}\t{1}").replace("Lee\t", "Lee "),
        each_row("{0}\t{1}").replace("B-PER", "B-PER\t"),
        each_row("{0}\t{1}").replace('"', '""""'),
        each_row("{2}\t{0}\t{1}\tO").replace("I-PER\tO", "I-PER\tB-ORG"),
        "#\thttp://a.example\t[2009]\n" + each_row("{2}\t{0}\t{1}\tO"),
        each_row("{2}\t{0}\t_\tX\t_\t_\t0\tdep\t_\tname={1}").replace("name=O", "_"),
        each_row("s{2}\t{0}\t{1}", (1, 1, 1, 1, None, 2, 2)).replace("\n\n", "\n"),
        "# a remark\n#version=2\n## another\n" + PLAIN,
        "#\thttp://a.example\t[2009]\t\n" + each_row("{2}\t{0}\t{1}\tO"),
        "## columns: WORD\tTAG\n" + each_row("{0}\t{1}"),
        PLAIN.replace("B-PER", "B-PER\xa0"),
        PLAIN.replace("B-", "b-").replace("I-", "i-").replace(" O", " o"),
        "word tag\n" + PLAIN,
        PLAIN.replace("B-", "B_").replace("I-", "I_"),
        PLAIN.replace("B-PER", "PER-B").replace("I-PER", "PER-I").replace("B-LOC", "LOC-B"),
        PLAIN.replace("B-", "").replace("I-", ""),
        BARE_CSV,
        "Token,Label\n" + BARE_CSV,
        "Token,Label\n" + BARE_CSV.replace('","', ","),
        CSV.replace(",", ";").replace('";"', ","),
        "sep=;\n" + CSV.replace(",", ";").replace('";"', ","),
        CSV.replace(",", "\t").replace('"\t"', ","),
        CSV.replace(",", ", ").replace('", "', '","'),
        CSV.replace("\n1,Lee", "\n\n,,\n1,Lee"),
        CSV.replace("\n", ",,\n"),
        CSV.replace("\n2,to", "\nsentence,word,tag\n2,to"),
        CSV.replace("sentence,word,tag", "Sentence #,Word,NER_Tag")
        .replace("\n1,", "\n,", 4)
        .replace(",Ann", "Sentence: 1,Ann"),
        CSV.replace("sentence", "id"),
        CSV.replace("1,Ann", "\uff11,Ann"),
        CSV.split("\n", 1)[1],
        each_row("d1\t{0}\t{1}"),
        "Names, exported in May\n\n" + CSV,
        'Words and tags of "May,,\n,,\n' + CSV,
    ],
    ids=short,
)
def test_layouts(read, content):
    assert read(content) == EXAMPLES


@pytest.mark.parametrize(
    ("content", "option"),
    [
        (each_row("{0} NN\t{1}"), "separator=space"),
        (each_row("{0}|{1}"), "format=conll"),
        (each_row("{0},{1}"), "format=conll"),
        (each_row("{2}\t{0}\t{1}").replace("2\tLee", "n/a\tLee"), "word=2"),
    ],
    ids=short,
)
def test_an_ambiguous_layout_names_the_option_that_reads_it(read, content, option):
    with pytest.raises(InputError, match=f"data::{option}$"):
        read(content)
    assert read(content, option) == EXAMPLES


@pytest.mark.parametrize(
    ("content", "text", "spans"),
    [
        ("to\tO\nNew York\tB-LOC\n", "to New York", [(3, 11, "LOC")]),
        ("to _ O\nNew York _ B-LOC\n", "to New York", [(3, 11, "LOC")]),
        ("to\tO\n\tB-LOC\nRio\tI-LOC\n \tO\n", "to Rio", [(3, 6, "LOC")]),
        ("to N O\n N O\nRio N B-LOC\n", "to Rio", [(3, 6, "LOC")]),
        ("#rio\tB-LOC\n#\tO\n#a=b\tO\n", "#rio # #a=b", [(0, 4, "LOC")]),
        ("# O\n#rio B-LOC\nnow O\n", "# #rio now", [(2, 6, "LOC")]),
        ("\xa0 O\nB-52 O\nO B-X\n", "\xa0 B-52 O", [(7, 8, "X")]),
        ("NA,O\nnull,B-X\n007,O\n", "NA null 007", [(3, 7, "X")]),
        ("#\xa0text\xa0=\xa0To Rio!\nTo\tO\nRio\tB-LOC\n!\tO\n", "To Rio!", [(3, 6, "LOC")]),
        ("# text = To  Rio!\n1\tTo\tO\n2\tRio\tB-LOC\n3\t!\tO\n", "To  Rio!", [(4, 7, "LOC")]),
        ("1-2\tim\t_\n1\tin\tO\n2\tdem\tO\n3\tZoo\tB-LOC\n", "in dem Zoo", [(7, 10, "LOC")]),
        ("6-4 O\n6-3 O\n7-2 O\n", "6-4 6-3 7-2", []),
        ('"\tO\n"\tB-x,y\n', '" "', [(2, 3, "x,y")]),
        ("p53 B\ngene I\nis O\n", "p53 gene is", [(0, 8, "ENTITY")]),
        ("東 B-LOC\n京 I-LOC\nの O\n2 O\n3 O\n区 O\n", "東京の23区", [(0, 2, "LOC")]),
        ("김\tB-PS\n \tI-PS\n수\tI-PS\n는\tO\n \tO\n가\tO\n", "김 수는 가", [(0, 3, "PS")]),
    ],
    ids=short,
)
def test_awkward_words(read, content, text, spans):
    assert read(content) == [Example(text, tuple(Span(*span) for span in spans))]


def test_comments_and_columns_become_documents_and_fields(read):
    first, second = read(
        "# newdoc id = a\n# sent_id = email-1\nHi O\n\n# id 7f\tdomain=dev\nRio B-LOC\n"
    )
    assert (first.document, first.fields) == ("a", {"sent_id": "email-1", "genre": "email"})
    assert (second.document, second.fields) == ("a", {"id": "7f", "domain": "dev"})
    first, second = read(
        "doc_id,sent_id,token,pos,ner,lang\nx,1,a,D,O,en\nx,1,b,N,O,en\ny,1,c,N,O,de"
    )
    assert (first.text, first.document, first.fields) == ("a b", "x", {"lang": "en"})
    assert (second.text, second.document, second.fields) == ("c", "y", {"lang": "de"})


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("Ann B-PER B-ORG\nis O O\n", "tag=3", Example("Ann is", (Span(0, 3, "ORG"),))),
        ("ann Ann B-PER\n", "word=2", Example("Ann", (Span(0, 3, "PER"),))),
        ("Wort;Art\nAnn;B-PER\n", "word=Wort,tag=art", Example("Ann", (Span(0, 3, "PER"),))),
        ("Ann 1\nis 0\n", "tag_names=O+B-PER", Example("Ann is", (Span(0, 3, "PER"),))),
        (b"Caf\xe9 B-ORG\n", "encoding=cp1252", Example("Café", (Span(0, 4, "ORG"),))),
        (
            "Ann B-PER".encode("utf-16-le"),
            "encoding=utf-16-le",
            Example("Ann", (Span(0, 3, "PER"),)),
        ),
        ("東 O\n京 O\n", "join=space", Example("東 京")),
        ('""""\tO\n', "format=conll", Example('""""')),
        ('{"a": O\n', "format=conll", Example('{"a":')),
        ("a b,O\n", "separator=comma", Example("a b")),
    ],
    ids=short,
)
def test_options_override(read, content, options, expected):
    assert read(content, options) == [expected]


@pytest.mark.parametrize(
    ("content", "remark", "line"),
    [
        ("a O\nNew York B-LOC\n", "extra columns", 2),
        ("Ann B-PER\n\nLee I-PER\nRio B-LOC\n", "continues no entity", 3),
        ("a\tO\n\tB-LOC\n", "words are all empty", 2),
        ("# text = something else\nAnn B-PER\n", "its text is not them", 2),
        ("word,tag\na,O\n.,O\nb,O", "3 words as one text", 2),
        ("word,tag\n" + "a,O\n" * 301, "301 words as one text", 2),
    ],
    ids=short,
)
def test_what_was_mended_is_said(load, caplog, content, remark, line):
    [(said, places)] = load(content).notes.items()
    assert remark in said
    assert places == [f"line {line}"]
    assert f"line {line}: {said}" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a O\nAnn B_PER", "line 2: tag 'B_PER' is not IOB; did you mean 'B-PER'"),
        ("Bo B-PER\nAnn PER\nis O", "line 2: 'PER' is not a tag"),
        ("Bo B-PER\n\n#ann\tBPER\nis O", "line 3: 'BPER' is not a tag"),
        ("a O\nb 0", "did you mean 'O'"),
        ("a O\nb B-", "line 2: 'B-' is not a tag"),
        ("a 0\nb 3", "line 1: .* a number with no name"),
        ("A title here\n\nAnn B-PER\nis O", "line 1: 'A title here' has 3 columns"),
        ("a O\nAnn", "line 2: 'Ann' has no tag"),
        ("Ann\nLee I-PER", "line 1: 'Ann' has no tag"),
        ("a O\n#ann\nb O", "line 2: '#ann' has no tag"),
        ("word,tag\na,O\nAnn,\n", "line 3: the tag is empty"),
        ("a N O\nb N O\nAnn B-PER", "line 3: 'Ann B-PER' has 2 columns, where the others have 3"),
        ("a O\nb O\nAnn B-PER Lee I-PER", "line 3: .* has 4 columns"),
        ("a O\nb O\nc O\n\nAnn N X B-PER\nis V Y O", "line 5: .* has 4 columns"),
        ("Ann B-PER B-ORG\nis O O", r"line 1: columns 2 and 3 could each .*data::tag=2"),
        ("Ann B-NP PER\nis B-VP 2", "line 1: 'PER' is not a tag .*data::tag=COLUMN"),
        ("a\tO\nb\tO\nAnn\tB-PER\tLee\tI-PER", "line 3: .* has 4 columns"),
        ("Wort;Art\nAnn;B-PER\nist;O", "line 1: 'Art' is not a tag .* If this line is a header"),
        ('word,tag\n",O\nAnn,B-PER\n",O\n",",O', "line 2: a quoted cell does not end"),
        ('word,tag\n"a",O\n",O\nAnn,B-PER\n', "line 3: a quoted cell does not end"),
        ("sentence,word,tag\n1,a,O\n2,b,O\n1,c,O", "line 4: sentence '1' comes back"),
        ("Ann B-PER\n\nLee I-PER\n\nis O", "line 3: every word is a sentence"),
        ("1\t\tO\n" * 4, "line 1: column 2 holds no words"),
        ("a O\n# id 1\rb O\n", "line 2: a carriage return"),
        ("text,labels\nAnn is here,B-PER O O", "line 2: 'B-PER O O' is several tags"),
        ("is\tO\nAnn\tB-PER|B-ORG", "line 2: .* is several tags"),
        ("Some plain text here", "'here' is not a tag"),
        (b"\xc3\xa9 O\ncaf\xe9 O", "line 2: byte 0xe9 is not UTF-8.*encoding=cp1252"),
        ("a O".encode("utf-16-le"), "line 1: a NUL character"),
        ("a O\nb O".encode("utf-16")[:-1], "line 2: byte 0x4f is not UTF-16"),
        (b"PK\x03\x04", "Save the sheet as CSV"),
        ("\n\n", "has no examples"),
        ("word,tag\n", "has no examples"),
    ],
    ids=short,
)
def test_errors_give_the_line_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("wrod=1", "'wrod': no such field. The options are format"),
        ("word", "as KEY=VALUE"),
        ("word=1,word=2", "Give each once"),
        ("word=9", "word=9 names no single column. Give 1 to 2"),
        ("word=1,tag=1", "both word and tag"),
        ("offsets=utf16", "read as columns, which has no option 'offsets'"),
        ("encoding=klingon", "as 'klingon'"),
        ("encoding=rot13", "as 'rot13'"),
        ("format=json", "not valid JSON"),
        ("tag_names=nope.txt", "nope.txt does not exist"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(InputError, match=message):
        read(PLAIN, options)
