"""A method's figures over seeds, against the baseline's."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from scipy import stats

from surespan.eval.study.results import StudyResults

METRICS = {"f1": "F1", "ece": "ECE", "mce": "MCE", "auprc": "AUPRC"}
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class SeedStatistics:
    """`difference` and `p` are over the seeds that both have. None: it cannot be worked out."""

    seeds: int
    mean: float | None
    deviation: float | None
    difference: float | None
    p: float | None


def summarise(values: Mapping[int, float], baseline: Mapping[int, float]) -> SeedStatistics:
    """The sample standard deviation, and a two-sided t-test on figures paired by seed."""
    gaps = [value - baseline[seed] for seed, value in values.items() if seed in baseline]
    # With no spread in the differences, as when a calibrator leaves F1 alone, t is undefined.
    has_spread = len(gaps) > 1 and statistics.stdev(gaps) > 1e-12
    return SeedStatistics(
        seeds=len(values),
        mean=statistics.fmean(values.values()) if values else None,
        deviation=statistics.stdev(values.values()) if len(values) > 1 else None,
        difference=statistics.fmean(gaps) if gaps else None,
        p=float(stats.ttest_1samp(gaps, 0).pvalue) if has_spread else None,
    )


def summaries(results: StudyResults) -> dict[str, dict[str, dict[str, SeedStatistics]]]:
    """By test set, method and metric."""

    def of(test: str, method: str, metric: str) -> SeedStatistics:
        is_baseline = method == results.baseline
        baseline = {} if is_baseline else results.values(results.baseline, test, metric)
        return summarise(results.values(method, test, metric), baseline)

    return {
        test: {
            method: {metric: of(test, method, metric) for metric in METRICS}
            for method in results.methods
        }
        for test in results.tests
    }
