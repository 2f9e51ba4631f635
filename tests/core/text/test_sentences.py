import pytest
import regex
from hypothesis import given

from surespan.text.sentences import split_sentences
from tests.support.texts import awkward_texts


# A bar marks each cut.
@pytest.mark.parametrize(
    "marked",
    [
        "She left.| He stayed!| Did he?| Yes.",
        'He said "no."| She left.',
        'He said no . "| She left .',
        "Dr. Novak met Mr. J. R. Smith in St. Louis.",
        "The U.S. Army left the U.S.| The next day it came back.",
        "She joined Acme Inc.| It grew.",
        "Yahoo! Japan grew.",
        "1. Anders Lindqvist (Sweden) 25.76, 2. Jan Berg",
        "It cost 3.50 at 9 a.m. on Monday.",
        "Dear team,|\r\n\r\nPeter will come.",
        "She flew to New\nYork on Friday.",
        "She flew to New \r\n  York on Friday.",
        "Maria\nKeller joined Siemens.",
        "It was signed by Jean-\nLuc Moreau.",
        "They met in St.\nLouis.",
        "He works at Procter &\nGamble.",
        "It was sold to John F.\nKennedy.",
        "It rose by 20\npercent.",
        "SHE FLEW TO NEW\nYORK.",
        "He told Channel 4\nNews on Monday.",
        "Formula 1\nWorld Championship races start in May.",
        "She works at Yahoo!\nJapan in Tokyo.",
        "We grew!|\nThe year was good.",
        "Guests: Peter Novak, Tom Hardwick, Maria\nKeller, Jan Berg",
        "OFFICIALS IN NEW\nYORK SAID TALKS\nHAD FAILED.",
        "12. Frank Nobilo (New\nZealand) 209",
        "Dear Dr.\nKaminski",
        "Governor of New\nYork",
        "山田太郎は京都の\n大学にいる。",
        "Paris, France|\nBerlin, Germany",
        "Bank of England|\nDeutsche Bank|\nBank of America",
        "Invited:|\nLudwig van Beethoven|\nMaria Keller",
        "東京|\n大阪",
        "Law lbw b Vaas 13|\nBevan not out 56",
        "Division one|\nStoke 4 Barnsley 3",
        "Essex 12|\nKent 9",
        "LONDON 1996-08-30|\nPrices rose.",
        "Paris|\nLondon|\nBerlin",
        "We stop in|\n- Paris|\n- Rome",
        "She left.|\nthen he came.",
        "東京に行く。|「はい。」と言った。|京都だ。",
        "वह दिल्ली गया।| फिर लौटा।",
    ],
)
def test_cuts_of_version_1(marked):
    text = marked.replace("|", "")
    assert "|".join(text[start:end] for start, end, _ in split_sentences(text, "prose/1")) == marked


@pytest.mark.parametrize("rule", ["prose/1", "prose/2"])
@given(text=awkward_texts)
def test_sentences_cover_the_text_and_never_cut_a_visible_grapheme(rule, text):
    sentences = [(start, end) for start, end, _ in split_sentences(text, rule)]
    assert "".join(text[start:end] for start, end in sentences) == text
    edges = {grapheme.start() for grapheme in regex.finditer(r"\X", text)}
    assert all(start in edges or text[start].isspace() for start, _ in sentences)
