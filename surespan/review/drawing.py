"""Drawing the entities to ask about, each with the same chance."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from random import Random

from tqdm import tqdm

from surespan.confidence.profile import Profiler
from surespan.extractor import Extractor
from surespan.formatting import counted
from surespan.review.verdicts import Population, Verdict, VerdictRecord, WholeText, drawn_in
from surespan.spans import Span

logger = logging.getLogger(__name__)

# Entities are drawn from a pool of this many times their number. So that it is not all from a few
# long texts, it also has a text for each one to draw, or else this many characters.
_POOL = 3
_POOL_CHARACTERS = 1_000_000
_CHARACTERS_AT_A_TIME = 10_000
_PROFILED_WORDS = 50_000
_PROFILED_TEXTS = 100


class Supply:
    """The entities of texts in random order. The model reads only as many as are needed."""

    def __init__(
        self,
        extractor: Extractor,
        texts: Sequence[str],
        labels: Collection[str] | None,
        progress: bool,
    ) -> None:
        self._extractor = extractor
        self._texts = texts
        self._labels = labels
        self._progress = progress
        self._found: list[tuple[str, Span]] = []
        self._distinct: set[tuple[str, Span]] = set()
        self._texts_read = 0
        self._characters_read = 0

    def pool(self, count: int) -> list[tuple[str, Span]]:
        """Return all the entities of enough texts to draw `count` from."""

        def is_enough() -> bool:
            is_varied = self._texts_read >= count or self._characters_read >= _POOL_CHARACTERS
            return is_varied and len(self._distinct) >= _POOL * count

        self._read_until(is_enough)
        return list(self._found)

    def undrawn(self, records: Sequence[VerdictRecord], *, most: int) -> int:
        """Count the entities that the records do not have yet, up to `most`."""
        drawn = drawn_in(records)
        self._read_until(lambda: len(self._distinct - drawn) >= most)
        return min(most, len(self._distinct - drawn))

    def _read_until(self, is_enough: Callable[[], bool]) -> None:
        total = len(self._texts)
        # With None, tqdm shows its bar only on a terminal.
        disable = None if self._progress else True
        with tqdm(total=total, desc="Finding entities", leave=False, disable=disable) as bar:
            while self._texts_read < total and not is_enough():
                texts = self._next_texts()
                found = self._extractor.extract(texts, threshold=0, labels=self._labels)
                for text, entities in zip(texts, found, strict=True):
                    for entity in entities:
                        self._found.append((text, entity.span))
                        self._distinct.add((text, entity.span))
                    self._characters_read += len(text)
                self._texts_read += len(texts)
                bar.update(len(texts))

    def _next_texts(self) -> Sequence[str]:
        end = self._texts_read
        characters = 0
        while end < len(self._texts) and characters < _CHARACTERS_AT_A_TIME:
            characters += len(self._texts[end])
            end += 1
        return self._texts[self._texts_read : end]


def draw_entities(
    extractor: Extractor,
    texts: Sequence[str],
    records: list[VerdictRecord],
    *,
    count: int,
    labels: Collection[str] | None,
    random: Random,
    progress: bool = False,
) -> Supply:
    """Add unanswered entities to `records` until they have `count`, and return where more are.

    Args:
        extractor: The model whose entities are drawn.
        texts: The input, in random order.
        records: The verdict file's lines so far.
        count: How many distinct entities they are to have.
        labels: The only labels to draw, or None for all.
        random: The source of chance.
        progress: Whether to show a bar on a terminal.
    """
    supply = Supply(extractor, texts, labels, progress)
    known = drawn_in(records)
    if len(known) >= count:
        return supply
    pool = supply.pool(count)
    random.shuffle(pool)
    # How often each entity of a text came up, which is more than once if the input repeats it.
    drawn: dict[str, Counter[Span]] = {}
    total = len(known)
    for text, span in pool:
        if total == count:
            break
        if (text, span) in known:
            continue
        times = drawn.setdefault(text, Counter())
        if span not in times:
            total += 1
        times[span] += 1
    if 0 < total < count:
        entities = counted(total, "entity", "entities")
        logger.warning("The model finds only %s to ask about, and not %d.", entities, count)

    # Texts with many entities tend to be drawn first, and a review may be left half done.
    for text in random.sample(list(drawn), len(drawn)):
        verdicts = []
        for span, draws in sorted(drawn[text].items()):
            verdicts.append(
                Verdict(start=span.start, end=span.end, label=span.label, correct=None, draws=draws)
            )
        records.append(VerdictRecord(text=text, entities=verdicts))
    return supply


def draw_whole_texts(texts: Sequence[str], records: list[VerdictRecord], *, count: int) -> None:
    """Add texts to be read whole until `records` have `count`. `texts` are in random order."""
    known = {record.text for record in records if record.nothing_missed}
    fresh = [text for text in dict.fromkeys(texts) if text not in known]
    for text in fresh[: max(0, count - len(known))]:
        records.append(
            VerdictRecord(text=text, entities=[], nothing_missed=WholeText(correct=None))
        )


def describe_population(
    extractor: Extractor, texts: Sequence[str], labels: Collection[str] | None
) -> Population:
    """Count the words of enough of the texts, which are in random order."""
    profiler = Profiler(extractor.encoder.tokenizer)
    for number, text in enumerate(texts):
        if profiler.words > _PROFILED_WORDS and number > _PROFILED_TEXTS:
            break
        profiler.add(text, [])
    return Population(
        labels=sorted(set(labels)) if labels else None,
        profile=profiler.profile(),
        effort=extractor.manifest.effort,
    )
