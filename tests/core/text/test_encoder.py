import html
from functools import cache
from html.entities import codepoint2name
from itertools import accumulate, pairwise

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from surespan.text.encoder import Encoder
from surespan.text.pieces import PieceTokenizer
from surespan.text.plain import read_words
from surespan.text.windows import WindowShape, plan_windows
from tests.support import tiny
from tests.support.texts import awkward_texts

each_tokenizer = pytest.mark.parametrize("kind", tiny.TOKENIZERS)


@cache
def encoder(kind, rule="fine/1", size=16):
    return Encoder(
        tokenizer=PieceTokenizer(tiny.tokenizer_json(kind)),
        sentence_rule=f"prose/{rule[-1]}",
        case_rule="vocabulary/1" if not rule.endswith("1") else None,
        word_rule=rule,
        window=WindowShape.of_size(size),
    )


def pieces(kind, text):
    return [w.pieces for s in encoder(kind, size=128).encode(text) for w in s.windows]


@each_tokenizer
@pytest.mark.parametrize("rule", ["fine/1", "treebank/1", "fine/2", "treebank/2", "fine/3"])
@given(text=awkward_texts)
def test_words_are_ordered_whole_graphemes_that_miss_no_letter(kind, rule, text):
    text = text.replace("&", "") if not rule.endswith("1") else text
    sentences = encoder(kind, rule).encode(text)
    words = [word for sentence in sentences for word in sentence.words]
    edges = {len(text), *(grapheme.start() for grapheme in regex.finditer(r"\X", text))}
    assert all(left[1] <= right[0] for left, right in pairwise(words))
    for start, end in words:
        assert text[start:end] == text[start:end].strip() != ""
        assert start in edges
        # treebank/1 can end a web address before a joiner, and stored models keep that.
        assert end in edges or text[end].isspace() or rule == "treebank/1"
    covered = {index for start, end in words for index in range(start, end)}
    for letter in regex.finditer(r"(?<![\s\p{C}]\p{M}*)[\p{Lu}\p{Ll}\p{Nd}\p{Han}]", text):
        assert letter.start() in covered
    for sentence in sentences:
        assert [i for w in sentence.windows for i in w.words] == list(range(len(sentence.words)))
        for window in sentence.windows:
            assert len(window.pieces) <= 16
            assert all(0 < position < len(window.pieces) - 1 for position in window.positions)


@each_tokenizer
def test_plain_words_get_the_tokenizers_own_pieces(kind):
    text = "the report reached Scheveningen on Friday"
    tokenizer = Tokenizer.from_str(tiny.tokenizer_json(kind))
    tokenizer.no_truncation()
    assert pieces(kind, text) == [tokenizer.encode(" " + text).ids]


@each_tokenizer
def test_spacing_and_hidden_characters_do_not_change_the_pieces(kind):
    plain = pieces(kind, "André's trip (Amsterdam), then")
    assert pieces(kind, "\ufeff Andre\u0301 ’s\xa0trip( Amster\xaddam ) ,then") == plain


@pytest.mark.parametrize("rule", ["fine/2", "treebank/2"])
@given(st.lists(st.tuples(st.sampled_from([*"aB1é&'.< ", "\xa0", "Keller"]), st.integers(0, 3))))
def test_character_references_are_read_as_their_characters(rule, parts):
    def escaped(text, style):
        named = f"&{codepoint2name[ord(text[0])]};" if ord(text[0]) in codepoint2name else text[0]
        return [text[0], named, f"&#{ord(text[0])};", f"&#x{ord(text[0]):X};"][style] + text[1:]

    def read(text):
        found = read_words(text, rule, encoder("wordpiece").tokenizer)
        return [(html.unescape(text[word.start : word.end]), word.text) for word in found]

    assert read("".join(escaped(*part) for part in parts)) == read("".join(t for t, _ in parts))


@pytest.mark.parametrize("rule", ["fine/2", "treebank/2"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the com- pany left", "the|company|left"),
        ("the com-\r\n  pany left", "the|company|left"),
        ("the city- and the team", "the|city|-|and|the|team"),
        ("the com - pany", "the|com|-|pany"),
        ("> it is in the\n> > city.", ">|it|is|in|the|city|."),
        ("R&bogus; D", "R|&|bogus|;|D"),
    ],
)
def test_a_broken_word_is_mended_if_the_vocabulary_knows_it(rule, text, expected):
    [sentence] = encoder("wordpiece", rule).encode(text.replace("R&", "R &"))
    assert "|".join(sentence.spellings).lower() == expected.lower()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The U.S. Army left the U.K.", "The|U|.|S|.|Army|left|the|U|.|K."),
        ('"to the U.S.A."', '"|to|the|U|.|S|.|A.|"'),
        ("in the U.S..", "in|the|U|.|S|.|."),
        ("Plan B.", "Plan|B|."),
        ("by\\nAnn C:\\new Peruʼs", "by|\\n|Ann|C|:|\\|new|Peru|ʼ|s"),
    ],
)
def test_a_last_stop_an_escape_and_an_apostrophe(text, expected):
    [sentence] = encoder("bpe", "fine/3", 128).encode(text)
    assert "|".join(sentence.written) == expected


def test_cells_are_read_as_one_row_with_a_stop_between_them():
    def row(text):
        [sentence] = encoder("bpe", "fine/2", 128).encode(text)
        return sentence.windows[0].pieces, [sentence.spellings[first] for first in sentence.borders]

    assert row("Ann Lee\tRio    Oslo") == (pieces("bpe", "Ann Lee.Rio.Oslo")[0], ["Rio", "Oslo"])
    assert row("Ann Lee | Rio") == (pieces("bpe", "Ann Lee|Rio")[0], ["|", "Rio"])
    assert row("Hi Ann") == (pieces("bpe", "Hi Ann.")[0], [])


@each_tokenizer
def test_text_that_looks_like_a_special_token_is_text(kind):
    [row] = pieces(kind, "a [SEP] [CLS] [PAD] [MASK] b")
    assert not {0, 1, 2, 4} & set(row[1:-1])


@each_tokenizer
def test_an_unspaced_run_is_tokenised_whole_and_its_pieces_are_words(kind):
    text = "山田太郎は東京都に行くが京都の"
    [sentence] = encoder(kind, size=128).encode(text)
    assert "".join(text[start:end] for start, end in sentence.words) == text
    assert len(sentence.words) > 2
    assert sentence.windows[0].pieces[1:-1] == list(encoder(kind).tokenizer.pieces(text))


@given(st.lists(st.integers(1, 4) | st.integers(1, 90), min_size=1), st.integers(14, 40), st.data())
def test_each_word_is_tagged_once_with_context_on_both_sides(lengths, room, data):
    overlap = data.draw(st.integers(0, (room + 2) // 2))
    *firsts, total = [0, *accumulate(lengths)]
    cuts = plan_windows(firsts, total, room=room, overlap=overlap)
    assert [word for cut in cuts for word in cut.words] == list(range(len(lengths)))
    for cut in cuts:
        assert len(cut.pieces) <= room
        for word in cut.words:
            assert max(0, firsts[word] - overlap // 2) in cut.pieces
            assert min(total - 1, firsts[word] + overlap // 2) in cut.pieces
