"""Verdicts beside the confidences that a model gives their entities."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from surespan.artifacts.builtin import EARLIER_DEFAULT
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.formatting import counted
from surespan.review.verdicts import Verdict, VerdictRecord, texts_in, verdicts_in
from surespan.spans import Entity, Span

logger = logging.getLogger(__name__)

# Another precision or processor changes about one entity in a hundred.
_MOST_LOST_TO_ROUNDING = 0.04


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
        """Select some answers, by a mask or by indices, which may repeat."""
        return type(self)(
            labels=self.labels[chosen],
            confidence=self.confidence[chosen],
            correct=self.correct[chosen],
            draws=self.draws[chosen],
            document=self.document[chosen],
        )

    def mean(self, values: NDArray[np.float64] | NDArray[np.bool_]) -> float:
        """Average a value of each answer, which counts as often as it was drawn."""
        return float(np.average(values, weights=self.draws))

    def standard_error(self, values: NDArray[np.float64]) -> float:
        """Return that of `mean`, allowing for the answers on one text being alike."""
        deviations = self.draws * (values - self.mean(values)) / self.draws.sum()
        by_text = np.bincount(self.document, weights=deviations)
        return float(np.sqrt(max((by_text**2).sum(), (deviations**2).sum())))


class Predictions:
    """What a model finds in the texts of a verdict file, which holds no confidences itself.

    Args:
        name: What messages call the file.
        of_default: Whether the model is `default`, which was another one in earlier releases.
    """

    def __init__(self, name: str, *, of_default: bool = False) -> None:
        self._name = name
        self._of_default = of_default
        self.by_text: dict[str, dict[Span, Entity]] = {}
        # The verdicts on entities that the model finds, each with its text.
        self.verdicts: list[tuple[str, Verdict]] = []

    def follow(
        self, records: Sequence[VerdictRecord], extractor: Extractor, *, progress: bool = False
    ) -> None:
        """Run the model on any text of the records that is new, and then `match` them."""
        new = [text for text in texts_in(records) if text not in self.by_text]
        self.add(new, extractor.extract(new, threshold=0, progress=progress))
        self.match(records)

    def add(self, texts: Sequence[str], found: Sequence[Sequence[Entity]]) -> None:
        """Keep all that the model found in each text, whatever its confidence."""
        for text, entities in zip(texts, found, strict=True):
            self.by_text[text] = {entity.span: entity for entity in entities}

    def match(self, records: Sequence[VerdictRecord]) -> None:
        """Take the verdicts of records whose texts were added. Most must be on entities found."""
        matched = []
        unmatched = 0
        for text, verdict in verdicts_in(records):
            if verdict.span in self.by_text[text]:
                matched.append((text, verdict))
            else:
                unmatched += 1
        total = unmatched + len(matched)
        missing = f"this model does not find {unmatched} of the {total} entities in {self._name}"
        # What two models agree on is right far more often than what either finds.
        if self._of_default and unmatched > max(2, _MOST_LOST_TO_ROUNDING * total):
            raise InputError(
                f"{missing}, so they were drawn from another. Name that one, or review into "
                f"another file. The `default` of an earlier release is now {EARLIER_DEFAULT}."
            )
        if unmatched > len(matched):
            raise InputError(
                f"{missing}. Use the model that they were drawn from, with offsets in code points."
            )
        if unmatched:
            left_out = counted(unmatched, "entity", "entities")
            logger.warning(
                "Leaving out %s of %s that this model does not find.", left_out, self._name
            )
        self.verdicts = matched

    def answers(self) -> Answers:
        """Return the verdicts that were given. An entity that the file repeats is one answer."""
        correct: dict[tuple[str, Span], bool] = {}
        draws: Counter[tuple[str, Span]] = Counter()
        for text, verdict in self.verdicts:
            if verdict.correct is None:
                continue
            span = verdict.span
            if correct.setdefault((text, span), verdict.correct) != verdict.correct:
                raise InputError(
                    f"{self._name} has both a yes and a no on {text[span.start : span.end]!r:.60} "
                    f"in {text!r:.60}. Remove one."
                )
            draws[text, span] += verdict.draws

        number_of = {text: number for number, text in enumerate(self.by_text)}
        labels, confidence, document = [], [], []
        for text, span in correct:
            labels.append(span.label)
            confidence.append(self.by_text[text][span].confidence)
            document.append(number_of[text])
        return Answers(
            labels=np.array(labels, dtype=np.str_),
            confidence=np.array(confidence),
            correct=np.array(list(correct.values()), dtype=np.bool_),
            draws=np.array(list(draws.values()), dtype=np.intp),
            document=np.array(document, dtype=np.intp),
        )
