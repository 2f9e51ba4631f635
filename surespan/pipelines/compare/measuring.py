"""One trained run's figures on the test sets, under each way to get a confidence."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from surespan.artifacts.history import Epoch
from surespan.calibration.labels import fit_labels
from surespan.confidence import Calibration
from surespan.config import ShellPath
from surespan.corpus import Corpus, read_corpus
from surespan.corpus.checks import between
from surespan.corpus.joining import as_test_set
from surespan.errors import InputError
from surespan.eval.dropout import PASSES, score_with_dropout
from surespan.eval.evaluate import outcomes_of
from surespan.eval.metrics import Outcomes
from surespan.eval.study.results import Confidence, Figures
from surespan.extractor import Extractor, ScoredText
from surespan.extras import library_versions
from surespan.records import Record, digest


class TestSet(Record):
    """An entry under `tests` in a study file."""

    data: ShellPath
    labels: list[str] | None = None
    label_map: dict[str, str] | None = None
    by: str | None = None


@dataclass(frozen=True)
class OpenTest:
    """A test corpus, and each example's slice if it is reported in slices too."""

    corpus: Corpus
    slices: list[str]

    @classmethod
    def of(cls, test: TestSet, train: Corpus, dev: Corpus, labels: Collection[str]) -> Self:
        """Read a test set, and check it against what models are fitted to.

        Args:
            test: Its entry in the study file.
            train, dev: The study's corpora.
            labels: Those that all of its models have.
        """
        corpus = read_corpus(test.data, labels=test.labels, label_map=test.label_map)
        corpus.require_entities()
        remedy = "Give that test set a `label_map`, or the `labels` to keep."
        corpus.require_labels_within(labels, owner=train.name, remedy=remedy)
        corpus = as_test_set(corpus, train, labels)
        if set(corpus.texts) <= set(train.texts + dev.texts):
            raise InputError(
                f"all of the test set {corpus.name} is in the train or the dev set, which models "
                "are fitted to. Hold another out: `surespan convert --split` makes one."
            )
        for fitted in (train, dev):
            for problem in between(fitted, corpus):
                problem.log()
        slices = corpus.field_values(test.by) if test.by else []
        return cls(corpus, slices)

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the figures on this test set."""
        return digest([self.corpus.sha256(), sorted(self.corpus.scope or ()), self.slices])

    def figures_by_slice(self, outcomes: Outcomes) -> dict[str, Figures]:
        """Return each slice's figures, from the outcomes on the whole test set."""
        by_slice = {}
        for value in sorted(set(self.slices)):
            is_in_slice = np.array([name == value for name in self.slices])
            by_slice[value] = _figures(outcomes.of_examples(is_in_slice))
        return by_slice


class Measured(Record):
    """One run on one test set, under the confidence that could be `fitted`."""

    best: Epoch
    fitted: Confidence
    libraries: dict[str, str]
    figures: Figures
    slices: dict[str, Figures]


def measure(
    run: Extractor,
    wanted: Mapping[Confidence, Collection[OpenTest]],
    dev: Corpus,
    *,
    seed: int,
    progress: bool = False,
) -> Iterator[tuple[Confidence, OpenTest, Measured]]:
    """Fit each calibrator on `dev` alone, and yield its figures on each test set.

    Args:
        run: A trained model. Any calibration that it has is ignored.
        wanted: The test sets to measure on, for each way to get a confidence.
        dev: The corpus to fit calibrators on.
        seed: Decides Monte Carlo dropout.
        progress: Show progress bars.
    """
    assert run.manifest.training is not None
    plain = run.changed(calibration=Calibration())
    # Calibrators share one pass of the model over each test set.
    logits: dict[str, list[ScoredText]] = {}
    for confidence, tests in wanted.items():
        extractor = plain
        fitted = confidence
        if confidence == "temperature" or confidence == "span":
            extractor = fit_labels(plain, dev, method=confidence, progress=progress).extractor
            fitted = extractor.manifest.calibration.method
        for test in tests:
            texts = test.corpus.texts
            if confidence == "mc_dropout":
                scored = score_with_dropout(
                    plain, texts, passes=PASSES, seed=seed, progress=progress
                )
            elif test.identity in logits:
                scored = logits[test.identity]
            else:
                scored = logits[test.identity] = plain.score(texts, progress=progress)
            outcomes = outcomes_of(extractor, scored, test.corpus)
            measured = Measured(
                best=run.manifest.training.best,
                fitted=fitted,
                libraries=library_versions(),
                figures=_figures(outcomes),
                slices=test.figures_by_slice(outcomes),
            )
            yield confidence, test, measured


def _figures(outcomes: Outcomes) -> Figures:
    scores = outcomes.scores()
    return Figures(**{metric: getattr(scores, metric) for metric in Figures.model_fields})
