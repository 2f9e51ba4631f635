"""Whether the precision that answers show is the precision that confidence claims."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from surespan.formatting import counted
from surespan.review.answers import Answers

# "undecided" is for when more answers are needed, and no entity is left to answer.
Conclusion = Literal["holds", "does not hold", "answer more", "undecided"]

FEWEST_ANSWERS = 30
# The gap that matters in all the entities, and in the top band, which users accept unchecked.
GAP = 0.05
# The gap that matters in any other group. Where the confidence holds, the gap in all the entities
# and that in the top band are shown to be smaller than this.
TOLERANCE = 0.10
_TOP_BAND = "0.9 and up"
_BANDS = {_TOP_BAND: (0.9, 2), "0.5 to 0.9": (0.5, 0.9), "under 0.5": (0, 0.5)}
# A top band with a smaller share would take over 700 answers to judge.
_LEAST_TOP_SHARE = 0.05
# The normal quantile of the 90% intervals.
_SHOWN = 1.645
# Chance is ruled out where the answers are 100 times as likely at their own rate as at the claimed.
# That leaves room for testing each band, and for testing again after more answers.
_EVIDENCE = math.log(100)
_STEP = 25


@dataclass(frozen=True)
class Group:
    """Some of the answers: their mean confidence, and the share that is right with its interval."""

    name: str
    answers: int
    claimed: float
    observed: float
    interval: tuple[float, float]

    @property
    def gap(self) -> float:
        return abs(self.claimed - self.observed)


@dataclass(frozen=True)
class _GroupTest:
    """A group that is worth `size` independent answers, and the limits that it is held to."""

    group: Group
    subject: str
    size: float
    limit: float
    evidence_needed: float
    must_be_shown: bool

    def is_off(self) -> bool:
        """Tell whether the gap matters, and chance does not explain it."""
        evidence = self.size * _divergence(self.group.observed, self.group.claimed)
        return self.group.gap >= self.limit and evidence >= self.evidence_needed

    def is_in_doubt(self) -> bool:
        """Tell whether this group stands in the way of saying that the confidence holds."""
        claimed = self.group.claimed
        is_wide = self.group.gap >= self.limit
        low, high = wilson_interval(self.group.observed, self.size)
        if self.must_be_shown:
            return is_wide or max(claimed - low, high - claimed) >= TOLERANCE
        return is_wide and not low <= claimed <= high

    def figures(self) -> str:
        return (
            f"Of {self.subject}, the model claims that {self.group.claimed:.0%} are right, and "
            f"{self.group.observed:.0%} are (90% interval {percent_range(self.group.interval)})."
        )


@dataclass(frozen=True)
class Assessment:
    """`groups` are all the answers, then those of each band of confidence and each label."""

    conclusion: Conclusion
    # How many more answers to give before looking again.
    more: int
    groups: list[Group]
    # What decides it, in sentences that suit answers and gold labels alike.
    reason: str = field(default="", compare=False)

    @property
    def headline(self) -> str:
        if self.conclusion == "undecided":
            return "These answers cannot tell, and the input has no more entities."
        if self.more:
            return f"Too early to tell: answer {self.more} more."
        return f"The confidence {self.conclusion} on this text."

    @property
    def explanation(self) -> str:
        if not self.groups:
            return "No entity has an answer yet."
        whole = self.groups[0]
        return (
            f"The model claims that {whole.claimed:.0%} of these entities are right, and your "
            f"answers say {whole.observed:.0%}. {self.reason}"
        )

    def within(self, left: int) -> Self:
        """Ask for no more answers than the input has entities `left`."""
        if left >= self.more:
            return self
        if left:
            return replace(self, conclusion="answer more", more=left)
        return replace(self, conclusion="undecided", more=0)


def assess(answers: Answers) -> Assessment:
    """Judge all the answers, and each band of confidence and each label by itself."""
    if not len(answers):
        return Assessment("answer more", FEWEST_ANSWERS, [])
    tests = _tests(answers)
    groups = [test.group for test in tests]
    conclusion = _conclusion(tests, len(answers))
    more = 0
    if conclusion == "answer more":
        more = _more_needed(tests, len(answers))
    return Assessment(conclusion, more, groups, _reason(conclusion, tests))


def most_asked(answers: int) -> int:
    """Return the most answers that are asked for at once. By then the rates may have changed."""
    return min(max(100, answers - answers % _STEP), 500)


def wilson_interval(share: float, size: float) -> tuple[float, float]:
    """Return the 90% interval of a share of `size` independent answers."""
    z = _SHOWN
    centre = (share + z**2 / (2 * size)) / (1 + z**2 / size)
    reach = z * math.sqrt(share * (1 - share) / size + z**2 / (4 * size**2)) / (1 + z**2 / size)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def percent_range(interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{low:.0%} to {high:.0%}"


def _tests(answers: Answers) -> list[_GroupTest]:
    """Test each group by itself, as the whole would hide or cancel the gap of a small one."""
    tests = [_test(answers, "all", "all the entities", GAP, must_be_shown=True)]
    for name, (low, high) in _BANDS.items():
        band = answers.take((low <= answers.confidence) & (answers.confidence < high))
        if not len(band):
            continue
        subject = f"those with confidence {name}"
        if name == _TOP_BAND:
            is_common = band.draws.sum() >= _LEAST_TOP_SHARE * answers.draws.sum()
            tests.append(_test(band, name, subject, GAP, must_be_shown=bool(is_common)))
        else:
            tests.append(_test(band, name, subject, TOLERANCE))
    labels = np.unique(answers.labels).tolist()
    # The labels share one chance of a false alarm, however many they are.
    evidence = _EVIDENCE + math.log(len(labels))
    for label in labels:
        part = answers.take(answers.labels == label)
        tests.append(_test(part, label, f"those labelled {label}", TOLERANCE, evidence=evidence))
    return tests


def _test(
    answers: Answers,
    name: str,
    subject: str,
    limit: float,
    *,
    evidence: float = _EVIDENCE,
    must_be_shown: bool = False,
) -> _GroupTest:
    claimed = answers.mean(answers.confidence)
    observed = answers.mean(answers.correct)
    size = _effective_size(answers)
    group = Group(name, len(answers), claimed, observed, wilson_interval(observed, size))
    return _GroupTest(group, subject, size, limit, evidence, must_be_shown)


def _conclusion(tests: list[_GroupTest], answers: int) -> Conclusion:
    if answers < FEWEST_ANSWERS:
        return "answer more"
    if any(test.is_off() for test in tests):
        return "does not hold"
    if any(test.is_in_doubt() for test in tests):
        return "answer more"
    return "holds"


def _more_needed(tests: list[_GroupTest], answers: int) -> int:
    """Return how many more answers would decide it, if the rates stayed as they are."""
    for more in range(_STEP, most_asked(answers), _STEP):
        grown = [replace(test, size=test.size * (1 + more / answers)) for test in tests]
        if _conclusion(grown, answers + more) != "answer more":
            return more
    return most_asked(answers)


def _reason(conclusion: Conclusion, tests: list[_GroupTest]) -> str:
    whole = tests[0]
    if whole.group.answers < FEWEST_ANSWERS:
        return f"A conclusion needs {FEWEST_ANSWERS} of them."
    if conclusion == "holds":
        return _why_it_holds(tests)
    if conclusion == "does not hold":
        deciding = next(test for test in tests if test.is_off())
        finding = "That gap is too large to be chance."
    else:
        deciding = next(test for test in tests if test.is_in_doubt())
        low, high = deciding.group.interval
        if low <= deciding.group.claimed <= high:
            finding = "That can neither show a gap nor rule one out."
        else:
            finding = "That suggests a gap, and does not show it yet."
    if deciding is whole:
        return finding
    return f"{deciding.figures()} {finding}"


def _why_it_holds(tests: list[_GroupTest]) -> str:
    bound = f"On all such text the gap is very likely under {100 * TOLERANCE:.0f} points"
    in_top_band = 0
    for test in tests:
        if test.group.name == _TOP_BAND:
            if test.must_be_shown:
                return f"{bound}, overall and at confidence {_TOP_BAND}."
            in_top_band = test.group.answers
    return (
        f"{bound} overall. Confidence {_TOP_BAND} is too rare to judge, with "
        f"{counted(in_top_band, 'entity', 'entities')}."
    )


def _divergence(observed: float, claimed: float) -> float:
    """Return the log likelihood ratio of one answer. Unlike a z score, it suits claims near 1."""
    ratio = 0.0
    for share, chance in ((observed, claimed), (1 - observed, 1 - claimed)):
        if share > 0:
            ratio += share * math.log(share / max(chance, 1e-4))
    return ratio


def _effective_size(answers: Answers) -> float:
    """Return how many independent answers of one confidence these are worth, to measure the gap.

    Fewer where mistakes repeat within a text, and more where confidence foretells the answers.
    """
    weight = answers.draws / answers.draws.sum()
    confidence = answers.confidence
    errors = answers.correct - confidence
    deviations = (errors - answers.mean(errors)) ** 2
    if_independent = float((weight**2 * deviations).sum())
    clustering = 1.0
    if if_independent:
        clustering = answers.standard_error(errors) ** 2 / if_independent
    # What confidence foretells must show both in its spread and in the answers.
    claimed = answers.mean(confidence)
    observed = answers.mean(answers.correct)
    promised = claimed * (1 - claimed) / max(answers.mean(confidence * (1 - confidence)), 1e-9)
    shown = observed * (1 - observed) / max(answers.mean(deviations), 1e-9)
    return float(max(1, min(promised, shown)) / (weight**2).sum() / clustering)
