"""The sentence rule prose/2. A bar marks each cut, and a broken bar each border of a cell."""

import textwrap
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan.corpus import read_corpus
from surespan.text.sentences import LONGEST_SENTENCE, split_sentences
from tests.support import TRAIN

PROSE = [
    e for e in read_corpus(TRAIN).examples if e.text.endswith(".") and not {"\n", ":"} & set(e.text)
]


def cells(text):
    """Each sentence's cells, without the white space around them."""
    found = [
        [text[a:b].strip() for a, b in pairwise([start, *borders, end]) if text[a:b].strip()]
        for start, end, borders in split_sentences(text)
    ]
    return [sentence for sentence in found if sentence]


@pytest.mark.parametrize(
    "marked",
    [
        "She left.| He stayed!| Did he?| Yes.",
        'He said "no."| She left.',
        "Dr. Novak met Mr. J. R. Smith in St. Louis.",
        "The U.S. Army left the U.S.| The next day it came back.",
        "She left.|\nthen he came.",
        "東京に行く。|「はい。」と言った。|京都だ。",
        "東京に行く。|😀京都だ！|🇯🇵大阪",
        # Wrapped prose.
        "Present: Helen Carter (Sales), Tom Baker (Legal), Anna\nWeber (Sales), Jan Berg",
        "Helen Carter, Siemens Energy Global Services, Munich|\nPeter Novak, Nokia Networks, Espoo",
        "She flew to New\nYork on Friday.",
        "She flew to New \r\n  York on Friday.",
        "It was signed by Jean-\nLuc Moreau.",
        "They met in St.\nLouis.",
        "He works at Procter &\nGamble.",
        "He told Channel 4\nNews on Monday.",
        "SHE FLEW TO NEW\nYORK.",
        "12. Frank Nobilo (New\nZealand) 209",
        "山田太郎は京都の\n大学にいる。",
        "To: Peter Novak, Tom Hardwick, Jan Berg, Anna Weber, Maria\nKeller, Helen Carter",
        "Chancellor  Angela  Merkel and  President  Emmanuel\nMacron met.",
        "Maria  Keller joined Siemens.",
        # Mail, headings, addresses and lists.
        "Thanks|\nHelen|\nSent from my phone",
        "thanks|\nhelen|\nsent from my phone",
        "> She flew to New\n> York on Friday.",
        "We met Helen&nbsp;Carter and AT&amp;T.",
        "Hi Helen|\nPeter Novak will call you tomorrow.",
        "Good morning Helen|\nPeter will call.",
        "Siemens|\nHelen Carter joined the firm in May.",
        "Meeting with Siemens|\nHelen Carter joined the firm in May.",
        "Kind regards|\nHelen Carter|\nHead of Sales|\nSiemens Ltd.",
        "Helen Carter|\nSiemens AG|\n12 Main Street|\nChicago, IL 60601",
        "Paris, France|\nBerlin, Germany",
        "Bank of England|\nDeutsche Bank|\nBank of America",
        "We stop in|\n- Paris|\n- Rome",
        "東京|\n大阪",
        "She flew to New|\u2029York on Friday.",
        # Tables.
        "Helen Carter¦\tSiemens¦\tMunich|\nPeter Novak¦\t\tcalled about it.",
        "Peter Novak¦  Microsoft¦  Dublin|\nHelen Carter¦  Siemens¦  Munich",
        "Peter Novak¦      Microsoft¦      has paid the invoice.",
        "Siemens¦    Microsoft¦    Intel",
        "Helen Carter¦,¦Siemens¦;¦Munich",
        "¦│¦ Helen Carter ¦│¦ Siemens ¦│",
        "\tHelen Carter",
    ],
)
def test_cuts_and_borders(marked):
    expected = [[c.strip() for c in row.split("¦") if c.strip()] for row in marked.split("|")]
    assert cells(marked.replace("|", "").replace("¦", "")) == expected


def justified(line, width):
    words = line.split()
    wide, wider = divmod(width - len("".join(words)), max(len(words) - 1, 1))
    return "".join(w + " " * (wide + (i < wider)) for i, w in enumerate(words)).rstrip()


@given(
    st.lists(st.sampled_from(PROSE), min_size=1, max_size=4), st.integers(55, 100), st.booleans()
)
def test_wrapped_and_justified_prose_keeps_its_names_whole(examples, width, justify):
    paragraph = " ".join(example.text for example in examples)
    *lines, last = textwrap.wrap(paragraph, width, break_on_hyphens=False)
    text = "\r\n".join([*(justified(line, width) if justify else line for line in lines), last])
    found = [" ".join(cell.split()) for sentence in cells(text) for cell in sentence]
    assert found == [cell for sentence in cells(paragraph) for cell in sentence]


NAMES = st.sampled_from(["Helen Carter", "Siemens", "Bank of England", "42", "paid in full", "Rio"])


@given(st.lists(st.lists(NAMES, min_size=3, max_size=3), min_size=1), st.sampled_from(["\t", 20]))
def test_a_table_gives_its_rows_and_cells(rows, gap):
    lines = ["\t".join(row).expandtabs(gap) if gap != "\t" else gap.join(row) for row in rows]
    assert cells("\n".join(lines)) == rows


@pytest.mark.parametrize("unit", ["with Maria Keller and ", "Maria\t", "東京", "\u0301"])
def test_an_endless_sentence_is_cut_outside_names_where_it_can_be(unit):
    text = unit * (3 * LONGEST_SENTENCE // len(unit))
    parts = [text[start:end] for start, end, _ in split_sentences(text)]
    assert "".join(parts) == text
    assert max(map(len, parts)) <= LONGEST_SENTENCE
    assert sum(part.count("Maria Keller") for part in parts) == text.count("Maria Keller")
