"""A few shares that describe a body of text and its scores, and hold none of its words.

Stored profiles are compared with new ones, so a change to what is counted is a new `version`.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Annotated, Literal

import regex
from pydantic import Field

from surespan.records import Record
from surespan.spans import Entity
from surespan.text.memo import Memo
from surespan.text.pieces import PieceTokenizer

Share = Annotated[float, Field(ge=0, le=1)]

# Scripts that use no spaces count by the character. Nothing longer than 40 is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]{{1,40}}")
_CHAT = regex.compile(r"[!?]+|[@#]\w|https?:|\p{Emoji_Presentation}")
_OTHER_SCRIPT = regex.compile(r"(?V1)[\p{L}--\p{Latin}]")
_PERSONAL = frozenset(["i", "me", "my", "you", "your", "u", "im"])
# In characters, so that a huge text is not held as words.
_AT_A_TIME = 100_000


class Profile(Record):
    """What a body of text is like. The fields after `confidence` are shares of its words."""

    version: Literal["profile/1"] = "profile/1"
    words: int = Field(ge=0)
    entities: int = Field(default=0, ge=0)
    # The mean over the entities, before any threshold.
    confidence: Share = 0
    capitalised: Share
    capitals: Share
    numbers: Share
    other_script: Share
    # Lower-case words that are no single piece of the model's vocabulary.
    rare: Share
    personal: Share
    chat: Share


WORD_SHARES = ("capitalised", "capitals", "numbers", "other_script", "rare", "personal", "chat")


class Profiler:
    """Counts texts and their entities into a profile, in constant memory."""

    def __init__(self, tokenizer: PieceTokenizer) -> None:
        self._tokenizer = tokenizer
        self._kinds = Memo(self._kinds_of)
        self._counts: Counter[str] = Counter()
        self._confidence = 0.0

    @property
    def words(self) -> int:
        return self._counts["words"]

    def add(self, text: str, entities: Iterable[Entity]) -> None:
        """Count a text. `entities` are all that the model found, whatever their confidence."""
        for start in range(0, len(text), _AT_A_TIME):
            stretches = text[start : start + _AT_A_TIME].split()
            self._counts.update(chain.from_iterable(map(self._kinds.__getitem__, stretches)))
        for entity in entities:
            self._counts["entities"] += 1
            self._confidence += entity.confidence

    def forget(self, share: float) -> None:
        """Drop a share of all that was counted, so that newer text weighs more."""
        entities = self._counts["entities"]
        for kind, count in self._counts.items():
            self._counts[kind] = round(count * (1 - share))
        self._confidence *= self._counts["entities"] / max(entities, 1)

    def profile(self) -> Profile:
        """Return the shares of all that was counted so far."""

        def share(part: float, whole: int) -> float:
            return round(min(part / max(whole, 1), 1), 4)

        entities = self._counts["entities"]
        return Profile(
            words=self.words,
            entities=entities,
            confidence=share(self._confidence, entities),
            **{kind: share(self._counts[kind], self.words) for kind in WORD_SHARES},
        )

    def _kinds_of(self, stretch: str) -> list[str]:
        """List what to count for a stretch between spaces."""
        kinds = []
        for word in _WORD.findall(stretch):
            kinds += self._kinds_of_word(word)
        return kinds + ["chat"] * len(_CHAT.findall(stretch))

    def _kinds_of_word(self, word: str) -> list[str]:
        kinds = ["words"]
        if word[0].isupper():
            kinds.append("capitalised")
        if len(word) > 1 and word.isupper():
            kinds.append("capitals")
        if word[0].isdigit():
            kinds.append("numbers")
        if _OTHER_SCRIPT.match(word):
            kinds.append("other_script")
        if word.isalpha() and word.islower() and len(self._tokenizer.pieces(word)) > 1:
            kinds.append("rare")
        if word.lower() in _PERSONAL:
            kinds.append("personal")
        return kinds


def profile_of(
    tokenizer: PieceTokenizer, texts: Iterable[str], entities: Iterable[Iterable[Entity]]
) -> Profile:
    """Describe some texts and their entities.

    Args:
        tokenizer: The model's, which says what words are rare.
        texts: The body of text.
        entities: For each text, all that the model found, whatever their confidence.
    """
    profiler = Profiler(tokenizer)
    for text, found in zip(texts, entities, strict=True):
        profiler.add(text, found)
    return profiler.profile()
