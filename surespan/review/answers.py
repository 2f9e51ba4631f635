"""Verdicts beside the confidences that a model gives their entities."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.formatting import counted
from surespan.review.verdicts import Verdict, VerdictRecord
from surespan.spans import Entity, Span

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answers:
    """Arrays with one entry for each answered entity. `document` numbers its text."""

    labels: NDArray[np.str_]
    confidence: NDArray[np.float64]
    correct: NDArray[np.bool_]
    draws: NDArray[np.intp]
    document: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.correct)

    def take(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(*(getattr(self, own.name)[chosen] for own in fields(self)))

    def mean(self, values: NDArray[np.float64] | NDArray[np.bool_]) -> float:
        return float(np.average(values, weights=self.draws))

    def standard_error(self, values: NDArray[np.float64]) -> float:
        """That of `mean`, allowing for the answers on one text being alike."""
        deviations = self.draws * (values - self.mean(values)) / self.draws.sum()
        by_text = np.bincount(self.document, weights=deviations)
        return float(np.sqrt(max((by_text**2).sum(), (deviations**2).sum())))


class Predictions:
    """What a model finds in the texts of a verdict file, which holds no confidences itself."""

    def __init__(
        self, extractor: Extractor, records: Sequence[VerdictRecord], *, name: str, progress: bool
    ) -> None:
        self._extractor, self._name, self._progress = extractor, name, progress
        self.by_text: dict[str, dict[Span, Entity]] = {}
        self.follow(records)

    def follow(self, records: Sequence[VerdictRecord]) -> None:
        """Take the file's records as they are now, and run the model on any text that is new."""
        self.records, name = records, self._name
        texts = list(dict.fromkeys(r.text for r in records if r.text not in self.by_text))
        found = self._extractor.extract(texts, threshold=0, progress=self._progress)
        for text, entities in zip(texts, found, strict=True):
            self.by_text[text] = {entity.span: entity for entity in entities}
        total = sum(len(record.entities) for record in records)
        strays = total - len(self.verdicts())
        if strays > total / 2:
            raise InputError(
                f"this model does not find {strays} of the {total} entities in {name}. Use the "
                "model that they were drawn from, with offsets in code points."
            )
        if strays:
            left_out = counted(strays, "entity", "entities")
            logger.warning("Leaving out %s of %s that this model does not find.", left_out, name)

    def verdicts(self) -> list[tuple[str, Verdict]]:
        """The verdicts on entities that the model finds, each with its text."""
        return [
            (record.text, verdict)
            for record in self.records
            for verdict in record.entities
            if verdict.span in self.by_text[record.text]
        ]

    def answers(self) -> Answers:
        """The verdicts that were given. An entity that the file repeats counts as one answer."""
        given: dict[tuple[str, Span], list[Verdict]] = {}
        for text, verdict in self.verdicts():
            if verdict.correct is not None:
                given.setdefault((text, verdict.span), []).append(verdict)
        for (text, span), same in given.items():
            if len({verdict.correct for verdict in same}) > 1:
                raise InputError(
                    f"{self._name} has both a yes and a no on {text[span.start : span.end]!r:.60} "
                    f"in {text!r:.60}. Remove one."
                )
        number = {text: index for index, text in enumerate(self.by_text)}
        return Answers(
            labels=np.array([span.label for _, span in given], dtype=np.str_),
            confidence=np.array([self.by_text[text][span].confidence for text, span in given]),
            correct=np.array([same[0].correct for same in given.values()], dtype=np.bool_),
            draws=np.array([sum(v.draws for v in same) for same in given.values()], dtype=np.intp),
            document=np.array([number[text] for text, _ in given], dtype=np.intp),
        )
