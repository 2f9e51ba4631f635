"""One trained run's figures on the test sets, under each way to get a confidence."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from surespan.confidence import Calibration
from surespan.corpus import Corpus, read_corpus
from surespan.errors import InputError
from surespan.eval.calibrate import fit_calibration
from surespan.eval.dropout import PASSES, score_with_dropout
from surespan.eval.evaluate import outcomes_of
from surespan.eval.metrics import Outcomes
from surespan.eval.study.results import Confidence, Figures
from surespan.extractor import Extractor, ScoredText
from surespan.pipelines.compare.plan import TestSet


@dataclass(frozen=True)
class OpenTest:
    """A test corpus, and each example's slice if it is reported in slices too."""

    corpus: Corpus
    slices: list[str]

    @classmethod
    def of(cls, test: TestSet, train: Corpus, dev: Corpus) -> Self:
        corpus = read_corpus(test.data).relabelled(label_map=test.label_map, labels=test.labels)
        corpus.require_entities()
        remedy = "Give that test set a `label_map`, or the `labels` to keep."
        corpus.require_labels_within(train.labels, owner=train.name, remedy=remedy)
        if corpus.texts in (train.texts, dev.texts):
            raise InputError(
                f"the test set {corpus.name} is the train or the dev set, which models are fitted "
                "to. Hold another out: `surespan convert --split` makes one."
            )
        return cls(corpus, corpus.field_values(test.by) if test.by else [])

    def identity(self) -> list[object]:
        return [self.corpus.sha256(), sorted(self.corpus.scope or ()), self.slices]

    def figures(self, name: str, outcomes: Outcomes) -> Iterator[tuple[str, Figures]]:
        yield name, _figures(outcomes)
        for value in sorted(set(self.slices)):
            chosen = np.array([own == value for own in self.slices])
            yield f"{name}: {value}", _figures(outcomes.of_examples(chosen))


def measure(
    run: Extractor,
    confidences: Collection[Confidence],
    dev: Corpus,
    tests: Mapping[str, OpenTest],
    *,
    seed: int,
    progress: bool = False,
) -> Iterator[tuple[Confidence, dict[str, Figures]]]:
    """Calibrators are fitted on `dev` alone. Each test set goes through the model once for all."""
    plain = run.changed(calibration=Calibration())
    single: dict[str, list[ScoredText]] = {}
    for confidence in confidences:
        extractor = plain
        if confidence == "temperature" or confidence == "span":
            extractor = fit_calibration(plain, dev, method=confidence, progress=progress).extractor
        figures: dict[str, Figures] = {}
        for name, test in tests.items():
            texts = test.corpus.texts
            if confidence == "mc_dropout":
                scored = score_with_dropout(
                    plain, texts, passes=PASSES, seed=seed, progress=progress
                )
            else:
                scored = single[name] = single.get(name) or plain.score(texts, progress=progress)
            figures.update(test.figures(name, outcomes_of(extractor, scored, test.corpus)))
        yield confidence, figures


def _figures(outcomes: Outcomes) -> Figures:
    scores = outcomes.scores()
    return Figures(**{metric: getattr(scores, metric) for metric in Figures.model_fields})
