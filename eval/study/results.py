"""What a study measured, and its statistics over seeds. It holds no text of any corpus."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import model_validator
from scipy import stats

from surespan.io.stored import Stored
from surespan.records import BaseCheckpoint, Fingerprint, Record

Confidence = Literal["none", "temperature", "span", "mc_dropout"]
METRICS = {"f1": "F1", "ece": "ECE", "mce": "MCE", "auprc": "AUPRC"}
SIGNIFICANCE = 0.05


class Figures(Record):
    """Metrics as fractions. None means that there was nothing to measure."""

    f1: float | None
    ece: float | None
    mce: float | None
    auprc: float | None
    brier: float | None


class SeedResult(Record):
    """One method under one seed, with its figures by test set."""

    seed: int
    best_epoch: int
    dev_f1: float
    # What was fitted in place of the method's calibrator, where the dev set was too small for it.
    fallback: Confidence | None = None
    # Of the augmenters' new examples.
    perplexity: float | None = None
    tests: dict[str, Figures]


class MethodResults(Record):
    """One method's settings, and its figures under each seed."""

    base_model: BaseCheckpoint
    settings: dict[str, Any]
    confidence: Confidence
    # The values that a search on the dev set chose, and its number of trials.
    tuned: dict[str, int | float]
    trials: int
    seeds: list[SeedResult]


class StudyResults(Stored):
    """The content of a study's `results.json`."""

    remedy = "Write it again with `surespan compare`."

    baseline: str
    # By role: train, dev and each test set's name after "test ".
    data: dict[str, Fingerprint]
    train_perplexity: float | None = None
    # Work that was resumed after an upgrade has several versions, joined by commas.
    libraries: dict[str, str]
    methods: dict[str, MethodResults]

    @model_validator(mode="after")
    def _has_its_baseline(self) -> Self:
        if self.baseline not in self.methods:
            raise ValueError(f"the baseline {self.baseline!r} is not among the methods")
        return self

    @property
    def tests(self) -> list[str]:
        """The names of the test sets and their slices, in order."""
        names: list[str] = []
        for method in self.methods.values():
            for result in method.seeds:
                names.extend(result.tests)
        return list(dict.fromkeys(names))

    def values(self, method: str, test: str, metric: str) -> dict[int, float]:
        """Return a metric by seed, for the seeds that have it."""
        by_seed = {}
        for result in self.methods[method].seeds:
            if test not in result.tests:
                continue
            value = getattr(result.tests[test], metric)
            if value is not None:
                by_seed[result.seed] = value
        return by_seed


@dataclass(frozen=True)
class SeedStatistics:
    """A metric over seeds. `difference` and `p` are on the seeds that the baseline has too."""

    seeds: int
    mean: float | None
    deviation: float | None
    difference: float | None
    p: float | None


def summarise(values: Mapping[int, float], baseline: Mapping[int, float]) -> SeedStatistics:
    """Return a metric's mean, its sample standard deviation, and a two-sided paired t-test.

    Args:
        values: A method's figures, by seed.
        baseline: The figures to test against, by seed.
    """
    mean = deviation = difference = p = None
    if values:
        mean = statistics.fmean(values.values())
    if len(values) > 1:
        deviation = statistics.stdev(values.values())
    gaps = [value - baseline[seed] for seed, value in values.items() if seed in baseline]
    if gaps:
        difference = statistics.fmean(gaps)
    # With no spread in the differences, as when a calibrator leaves F1 alone, t is undefined.
    if len(gaps) > 1 and statistics.stdev(gaps) > 1e-12:
        p = float(stats.ttest_1samp(gaps, 0).pvalue)
    return SeedStatistics(len(values), mean, deviation, difference, p)


def summaries(results: StudyResults) -> dict[str, dict[str, dict[str, SeedStatistics]]]:
    """Return the statistics by test set, method and metric."""
    by_test = {}
    for test in results.tests:
        by_test[test] = {method: _by_metric(results, method, test) for method in results.methods}
    return by_test


def _by_metric(results: StudyResults, method: str, test: str) -> dict[str, SeedStatistics]:
    by_metric = {}
    for metric in METRICS:
        baseline = {}
        if method != results.baseline:
            baseline = results.values(results.baseline, test, metric)
        by_metric[metric] = summarise(results.values(method, test, metric), baseline)
    return by_metric
