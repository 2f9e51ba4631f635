"""Whether the precision that answers show is the precision that confidence claims."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surespan.review.answers import Answers

Conclusion = Literal["holds", "does not hold", "answer more"]

FEWEST_ANSWERS = 30
# Confidence does not hold if it is off by this much, and chance does not explain it.
GAP = 0.05
# It holds if it is off by less than GAP in the sample, and surely by less than this in all.
TOLERANCE = 0.10
_SURE = 0.9
# Normal quantiles: of the 90% intervals, and of the 99% that "does not hold" needs. That leaves
# room for testing three groups, and for testing again after more answers.
_SHOWN, _STRICT = 1.645, 2.576
_STEP, _MOST_ASKED = 25, 500


@dataclass(frozen=True)
class Group:
    """Some of the answers: their mean confidence, and the share that is right with its interval."""

    name: str
    answers: int
    claimed: float
    observed: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Assessment:
    """`groups` are all the answers, then the sure and the unsure ones, then those of each label."""

    conclusion: Conclusion
    # How many more answers would probably decide it.
    more: int
    groups: list[Group]

    @property
    def headline(self) -> str:
        if self.more:
            return f"Too early to tell: answer {self.more} more."
        return f"The confidence {self.conclusion} on this text."

    @property
    def explanation(self) -> str:
        if not self.groups:
            return "No entity has an answer yet."
        whole = self.groups[0]
        figures = (
            f"The model claims that {whole.claimed:.0%} of these entities are right, and your "
            f"answers say {whole.observed:.0%}."
        )
        if self.conclusion == "holds":
            return f"{figures} On all your text the gap is very likely under {TOLERANCE:.0%}."
        if self.more:
            return f"{figures} These answers can neither show a gap nor rule one out."
        if abs(whole.claimed - whole.observed) < GAP:
            return f"{figures} But the gap for its sure or its unsure entities is no chance."
        return f"{figures} That gap is too large to be chance."


def assess(answers: Answers) -> Assessment:
    if not len(answers):
        return Assessment("answer more", FEWEST_ANSWERS, [])
    sure = answers.confidence >= _SURE
    # Too much confidence in one band could hide too little in the other.
    tested = {"all": answers}
    if sure.any() and not sure.all():
        tested[f"confidence {_SURE} or more"] = answers.take(sure)
        tested[f"confidence under {_SURE}"] = answers.take(~sure)
    by_label = [
        (str(own), answers.take(answers.labels == own)) for own in np.unique(answers.labels)
    ]
    groups = [_group(name, part) for name, part in [*tested.items(), *by_label]]

    for more in range(0, _MOST_ASKED, _STEP):
        growth = 1 + more / len(answers)
        conclusion = _conclusion(list(tested.values()), growth)
        if conclusion != "answer more" and len(answers) + more >= FEWEST_ANSWERS:
            return Assessment("answer more" if more else conclusion, more, groups)
    return Assessment("answer more", _MOST_ASKED, groups)


def wilson_interval(share: float, size: float, z: float = _SHOWN) -> tuple[float, float]:
    centre = (share + z**2 / (2 * size)) / (1 + z**2 / size)
    reach = z * math.sqrt(share * (1 - share) / size + z**2 / (4 * size**2)) / (1 + z**2 / size)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def _conclusion(parts: list[Answers], growth: float) -> Conclusion:
    """Conclude from all the answers and their bands, as if there were `growth` times as many."""
    whole = parts[0]
    for part in parts:
        claimed, observed = part.mean(part.confidence), part.mean(part.correct)
        low, high = wilson_interval(observed, growth * _effective_size(part), _STRICT)
        share = part.draws.sum() / whole.draws.sum()
        if share * abs(claimed - observed) >= GAP and not low <= claimed <= high:
            return "does not hold"
    claimed, observed = whole.mean(whole.confidence), whole.mean(whole.correct)
    low, high = wilson_interval(observed, growth * _effective_size(whole))
    is_near = abs(claimed - observed) < GAP and max(claimed - low, high - claimed) < TOLERANCE
    return "holds" if is_near else "answer more"


def _effective_size(answers: Answers) -> float:
    """How many independent answers these are worth, as mistakes repeat within a text."""
    weight = answers.draws / answers.draws.sum()
    errors = answers.correct - answers.confidence
    if_independent = float((weight**2 * (errors - answers.mean(errors)) ** 2).sum())
    clustering = answers.standard_error(errors) ** 2 / if_independent if if_independent else 1
    return float(1 / (weight**2).sum() / clustering)


def _group(name: str, answers: Answers) -> Group:
    observed = answers.mean(answers.correct)
    interval = wilson_interval(observed, _effective_size(answers))
    return Group(name, len(answers), answers.mean(answers.confidence), observed, interval)
