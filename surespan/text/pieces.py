"""Words to the tokenizer's pieces, one word at a time, so that spacing cannot change them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from tokenizers import Encoding, Token, Tokenizer
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from surespan.text.mecab import Mecab, Segmenter
from surespan.text.memo import Memo
from surespan.text.words import GRAPHEME, normalized, spelling

_RANK_OF_A_CHARACTER = 490


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of an unspaced run, and its pieces."""

    start: int
    end: int
    pieces: tuple[int, ...]


class PieceTokenizer:
    """A WordPiece, byte-level BPE or SentencePiece tokenizer behind one interface.

    Args:
        tokenizer_json: The content of a `tokenizer.json`.
        segmenter: With one, the tokenizer gets NFKC text with a space between its morphemes.
    """

    def __init__(self, tokenizer_json: str, segmenter: Segmenter | None = None) -> None:
        self._mecab = None
        if segmenter:
            self._mecab = Mecab(segmenter)
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        # A tokenizer file can carry truncation and padding settings of its own.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True

        framed = self._tokenizer.encode("a")
        inner = [i for i, special in enumerate(framed.special_tokens_mask) if not special]
        self.opening: tuple[int, ...] = tuple(framed.ids[: inner[0]])
        self.closing: tuple[int, ...] = tuple(framed.ids[inner[-1] + 1 :])
        # Post-processors only add the frame and trim offsets, and both are done here.
        self._tokenizer.post_processor = None

        # Byte-level vocabularies hold a word together with the space before it.
        apart = self._encode("a").ids + self._encode("the").ids
        self._space = "" if self._encode("a the").ids == apart else " "
        # Stands for a word that the tokenizer erases, as every word needs a piece to be tagged on.
        self._unknown = tuple(self._encode(self._space + "\U00013000").ids[-1:] or framed.ids[:1])
        self._word_piece = None
        if not segmenter:
            self._word_piece = _plain_word_piece(self._tokenizer)
        self._cached_pieces = Memo(self._pieces)

    def pieces(self, word: str) -> tuple[int, ...]:
        """Return the ids of a word's pieces, of which there is always at least one."""
        return self._cached_pieces[word]

    def rarity(self, word: str) -> float:
        """Estimate minus the log of a word's frequency, from the ranks of its pieces.

        Vocabularies list their pieces from common to rare, and frequency falls with rank by Zipf's
        law. Single characters stand before them in no such order, and count as fairly common.
        """
        return sum(self._rarity_of_piece(piece) for piece in self.pieces(word))

    def _rarity_of_piece(self, piece: int) -> float:
        rank = piece - self._first_ranked
        if rank < 0:
            rank = _RANK_OF_A_CHARACTER
        return math.log(10 * (rank + 10))

    def spellings(self, count: int) -> list[str]:
        """Spell the first `count` pieces, with a space before those that start a word."""
        before = list(self.pieces("a"))
        written = self._tokenizer.decode_batch([[*before, piece] for piece in range(count)])
        return [text.lstrip()[1:] for text in written]

    @cached_property
    def is_cased(self) -> bool:
        return self.pieces("Paris") != self.pieces("paris")

    @cached_property
    def _first_ranked(self) -> int:
        for piece in range(self._tokenizer.get_vocab_size()):
            written = (self._tokenizer.id_to_token(piece) or "").lstrip("#▁Ġ")
            if len(written) > 1 and written.isalpha():
                return piece
        return 0

    def divide(self, run: str) -> list[Part]:
        """Tokenise an unspaced run whole, and cut it wherever a piece starts a new grapheme."""
        spelt = self._space
        # For each character that the tokenizer sees, where its grapheme lies in the run.
        places = [(0, 0)] * len(spelt)
        for grapheme in GRAPHEME.finditer(run):
            seen = self._spelling(grapheme[0])
            spelt += seen
            places += [grapheme.span()] * len(seen)
        if self._mecab:
            morphemes = self._mecab.cut(spelt)
            unspaced = iter(places)
            places = []
            for morpheme in morphemes:
                places += islice(unspaced, len(morpheme))
                places.append(places[-1])
            spelt = " ".join(morphemes)

        encoding = self._encode(spelt)
        starts: list[int] = [0]
        groups: list[list[int]] = [[]]
        covered = 0
        for piece, (first, last) in zip(encoding.ids, encoding.offsets, strict=True):
            if last > first:
                if covered and places[first][0] >= covered:
                    starts.append(places[first][0])
                    groups.append([])
                covered = max(covered, places[last - 1][1])
            groups[-1].append(piece)

        # A part ends with the last visible grapheme before the next part.
        end_before = {}
        for (previous_start, previous_end), (start, end) in pairwise(places):
            if (previous_start, previous_end) != (start, end):
                end_before[start] = previous_end
        ends = [end_before[start] for start in starts[1:]]
        ends.append(len(run))

        parts = []
        for start, end, group in zip(starts, ends, groups, strict=True):
            parts.append(Part(start, end, tuple(group) or self._unknown))
        return parts

    def _pieces(self, word: str) -> tuple[int, ...]:
        if self._word_piece and word.isascii() and word.isalnum():
            return tuple([piece.id for piece in self._word_piece(word)])
        spelt = self._spelling(word)
        if self._mecab:
            spelt = " ".join(self._mecab.cut(spelt))
        return tuple(self._encode(self._space + spelt).ids) or self._unknown

    def _spelling(self, word: str) -> str:
        if self._mecab:
            return normalized("NFKC", spelling(word))
        return spelling(word)

    def _encode(self, text: str) -> Encoding:
        return self._tokenizer.encode(text, add_special_tokens=False)


def _plain_word_piece(tokenizer: Tokenizer) -> Callable[[str], list[Token]] | None:
    """BERT's model alone, which is all that acts on ASCII letters and digits, and far quicker."""
    model = tokenizer.model
    normalizer = tokenizer.normalizer
    if not (
        isinstance(model, WordPiece)
        and isinstance(normalizer, BertNormalizer)
        and isinstance(tokenizer.pre_tokenizer, BertPreTokenizer)
        and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
    ):
        return None
    if normalizer.lowercase:
        return lambda word: model.tokenize(word.lower())
    return model.tokenize
