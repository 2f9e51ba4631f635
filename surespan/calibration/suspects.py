"""The likely mistakes in a corpus, by the answers of models that have not learnt from it.

Where the gold and the model differ, the odds of a mistake are the model's calibrated confidence in
its reading, times how often people make that kind of slip, over its probability of the gold one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from surespan.calibration.methods import fit_method
from surespan.calibration.sample import make_sample
from surespan.corpus import Corpus
from surespan.eval.evaluate import entities_of
from surespan.extractor import Extractor, ScoredText
from surespan.spans import Entity, Example, Span
from surespan.text.batch import WordBatch

Kind = Literal["label", "edge", "label and edge", "missed", "no entity"]

# Relative to each other. A wrong label or edge is one of about three that could have been chosen,
# and an entity that the model cannot see is nearly always the model's own miss.
_SLIPS: dict[Kind, float] = {
    "missed": 1,
    "label": 1 / 3,
    "edge": 1 / 3,
    "label and edge": 1 / 10,
    "no entity": 1 / 20,
}
# However sure a model is, a reading that it rules out is right about this often.
_LEAST_PROBABILITY = 0.02
_LOWEST = 0.002


@dataclass(frozen=True)
class Suspect:
    """A gold span, or a gap, and the model's reading of it. `score` ranks them, from 0 to 1."""

    example: int
    kind: Kind
    gold: Span | None
    suggested: Span | None
    score: float

    @property
    def span(self) -> Span:
        """The gold span, or else the missed one."""
        span = self.gold or self.suggested
        assert span is not None
        return span


def find_suspects(model: Extractor, scored: Sequence[ScoredText], corpus: Corpus) -> list[Suspect]:
    """List where the gold and the model differ, the likeliest mistake first.

    Args:
        model: Decodes the scores. Its confidence is fitted to them here.
        scored: Each example's scores, from a model that has not learnt from it.
        corpus: The gold. Of examples that are the same, only the first is reported.
    """
    sample = make_sample(model, scored, corpus, corpus.document_numbers())
    fitted = fit_method(sample, "auto", fallback=model.manifest.calibration)
    model = model.changed(calibration=fitted.calibration)
    suspects: list[Suspect] = []
    seen = set()
    for index, entities in enumerate(entities_of(model, scored, corpus)):
        example = corpus.examples[index]
        agrees = {entity.span for entity in entities} == set(example.entities)
        if not agrees and example not in seen:
            seen.add(example)
            suspects += _suspects(index, example, entities, _readings(model, scored[index]))
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _readings(model: Extractor, text: ScoredText) -> dict[Span, float]:
    """Return the probability of each span that is at all likely."""
    if not text.logits:
        return {}
    batch = WordBatch([(text.text, text.sentences)])
    temperature = model.manifest.calibration.temperature
    likely = model.head.likely_spans(batch, text.logits, temperature, _LOWEST)
    starts = [batch.starts[word] for word in likely.first]
    spans = map(Span, starts, batch.ends((likely.stop - 1).tolist()), likely.labels.tolist())
    return dict(zip(spans, likely.probability.tolist(), strict=True))


def _suspects(
    index: int, example: Example, entities: list[Entity], readings: dict[Span, float]
) -> Iterator[Suspect]:
    found = {entity.span for entity in entities}
    wrong = [entity for entity in entities if entity.span not in example.entities]
    for gold in example.entities:
        if gold in found:
            continue
        rivals = [entity for entity in wrong if entity.span.overlaps(gold)]
        if not rivals:
            score = _score("no entity", _chance_of_none(gold, readings), readings.get(gold, 0))
            yield Suspect(index, "no entity", gold, None, score)
            continue
        rival = max(rivals, key=lambda entity: entity.confidence)
        kind = _kind(gold, rival.span)
        score = _score(kind, rival.confidence, readings.get(gold, 0))
        yield Suspect(index, kind, gold, rival.span, score)
    unfound = [gold for gold in example.entities if gold not in found]
    for entity in wrong:
        if not any(entity.span.overlaps(gold) for gold in unfound):
            score = _score("missed", entity.confidence, _chance_of_none(entity.span, readings))
            yield Suspect(index, "missed", None, entity.span, score)


def _kind(gold: Span, suggested: Span) -> Kind:
    if gold.label == suggested.label:
        return "edge"
    if (gold.start, gold.end) == (suggested.start, suggested.end):
        return "label"
    return "label and edge"


def _chance_of_none(span: Span, readings: dict[Span, float]) -> float:
    """Return the probability that no entity covers a span, at its most doubtful place."""
    near = [other for other in readings if other.overlaps(span)]
    covered = 0.0
    for offset in {max(other.start, span.start) for other in near}:
        here = sum(readings[other] for other in near if other.start <= offset < other.end)
        covered = max(covered, here)
    return max(0, 1 - covered)


def _score(kind: Kind, suggested: float, gold: float) -> float:
    slip = _SLIPS[kind] * suggested
    return slip / (slip + gold + _LEAST_PROBABILITY)
