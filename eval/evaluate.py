"""Scoring a model on a labelled corpus."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from surespan.corpus import Corpus
from surespan.eval.metrics import Outcomes, Scores, judge
from surespan.extractor import Extractor, ScoredText
from surespan.tagger.head import Targets

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    model: str
    examples: int
    # Gold entities that no tagging of the model's words could give. Each counts as a miss.
    inexpressible: int
    overall: Scores
    labels: dict[str, Scores]

    def as_dict(self) -> dict[str, Any]:
        """The overall scores at the top level, beside the other fields."""
        fields = asdict(self)
        return {**fields.pop("overall"), **fields}


def evaluate(extractor: Extractor, corpus: Corpus, *, progress: bool = False) -> Evaluation:
    check_labels(extractor, corpus)
    scored = extractor.score(corpus.texts, progress=progress)
    outcomes = outcomes_of(extractor, scored, corpus)
    return Evaluation(
        model=extractor.model_id,
        examples=len(corpus.examples),
        inexpressible=sum(len(t.inexpressible) for t in targets_of(extractor, scored, corpus)),
        overall=outcomes.scores(),
        labels={label: outcomes.scores(label) for label in extractor.labels},
    )


def check_labels(extractor: Extractor, corpus: Corpus) -> None:
    corpus.require_labels_within(extractor.labels)
    if absent := sorted(set(extractor.labels) - set(corpus.labels)):
        logger.warning(
            "%s has no entity labelled %s, so any that the model finds counts as a mistake.",
            corpus.name,
            ", ".join(absent),
        )


def outcomes_of(extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus) -> Outcomes:
    return judge(map(extractor.decode, scored), (example.entities for example in corpus.examples))


def targets_of(extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus) -> list[Targets]:
    return [
        extractor.tagger.targets(item.text, item.sentences, example.entities)
        for item, example in zip(scored, corpus.examples, strict=True)
    ]
