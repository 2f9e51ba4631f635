"""Drawing the entities to ask about, each with the same chance."""

import logging
from collections.abc import Collection, Sequence
from random import Random

from tqdm import tqdm

from surespan.confidence.profile import Profiler
from surespan.extractor import Extractor
from surespan.review.verdicts import Population, Verdict, VerdictRecord, WholeText
from surespan.spans import Span

logger = logging.getLogger(__name__)

# Entities are drawn from a pool of this many times their number. So that it is not all from a few
# long texts, it also has a text for each one to draw, or else this many characters.
_POOL = 3
_POOL_CHARACTERS = 1_000_000
_CHARACTERS_AT_A_TIME = 10_000
_PROFILED_WORDS, _PROFILED_TEXTS = 50_000, 100


def draw_entities(
    extractor: Extractor,
    texts: Sequence[str],
    records: list[VerdictRecord],
    *,
    count: int,
    labels: Collection[str] | None,
    random: Random,
    progress: bool = False,
) -> None:
    """Add unanswered entities to `records` until they have `count`. `texts` are in random order."""
    known = {(record.text, verdict.span) for record in records for verdict in record.entities}
    if len(known) >= count:
        return
    pool = _pool(extractor, texts, count, labels, progress)
    random.shuffle(pool)
    drawn: dict[str, dict[Span, int]] = {}
    total = len(known)
    for text, span in pool:
        if total == count:
            break
        if (text, span) not in known:
            draws = drawn.setdefault(text, {})
            total += span not in draws
            draws[span] = draws.get(span, 0) + 1
    if 0 < total < count:
        logger.warning("The model finds only %d entities to ask about, and not %d.", total, count)

    # Texts with many entities tend to be drawn first, and a review may be left half done.
    for text in random.sample(list(drawn), len(drawn)):
        verdicts = [
            Verdict(start=span.start, end=span.end, label=span.label, correct=None, draws=draws)
            for span, draws in sorted(drawn[text].items())
        ]
        records.append(VerdictRecord(text=text, entities=verdicts))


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
    return Population(labels=sorted(set(labels)) if labels else None, profile=profiler.profile())


def _pool(
    extractor: Extractor,
    texts: Sequence[str],
    count: int,
    labels: Collection[str] | None,
    progress: bool,
) -> list[tuple[str, Span]]:
    """Run the model on as many of the texts as are needed, and return all their entities."""
    pool: list[tuple[str, Span]] = []
    distinct: set[tuple[str, Span]] = set()
    waiting: list[str] = []
    read = characters = 0
    bar = tqdm(texts, desc="Finding entities", leave=False, disable=None if progress else True)
    with bar:
        for done, text in enumerate(bar, start=1):
            waiting.append(text)
            characters += len(text)
            if characters - read < _CHARACTERS_AT_A_TIME and done < len(texts):
                continue
            found = extractor.extract(waiting, threshold=0, labels=labels)
            new = [(own, e.span) for own, each in zip(waiting, found, strict=True) for e in each]
            pool += new
            distinct.update(new)
            waiting, read = [], characters
            if len(distinct) >= _POOL * count and (done >= count or read >= _POOL_CHARACTERS):
                break
    return pool
