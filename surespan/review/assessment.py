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
# Too much confidence in one band or label could hide too little in another.
_BANDS = {"0.9 and up": (0.9, 2), "0.5 to 0.9": (0.5, 0.9), "under 0.5": (0, 0.5)}
# Normal quantiles: of the 90% intervals, and of the 99.5% that "does not hold" needs. That leaves
# room for testing each group, and for testing again after more answers.
_SHOWN, _STRICT = 1.645, 2.807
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
    """`groups` are all the answers, then those of each band of confidence and each label."""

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
            points = round(100 * TOLERANCE)
            return f"{figures} On all your text the gap is very likely under {points} points."
        if whole.answers < FEWEST_ANSWERS:
            return f"{figures} A conclusion needs {FEWEST_ANSWERS} answers."
        if self.more:
            return f"{figures} These answers can neither show a gap nor rule one out."
        if abs(whole.claimed - whole.observed) < GAP:
            return f"{figures} But one of the rows below has a gap that is no chance."
        return f"{figures} That gap is too large to be chance."


def assess(answers: Answers) -> Assessment:
    if not len(answers):
        return Assessment("answer more", FEWEST_ANSWERS, [])
    masks = {"all": np.ones(len(answers), dtype=np.bool_)}
    for name, (low, high) in _BANDS.items():
        masks[name] = (low <= answers.confidence) & (answers.confidence < high)
    by_label = [(str(label), answers.labels == label) for label in np.unique(answers.labels)]
    parts = [(name, answers.take(mask)) for name, mask in [*masks.items(), *by_label] if mask.any()]
    groups = [_group(name, part) for name, part in parts]
    sizes = [_effective_size(part) for _, part in parts]
    shares = [float(part.draws.sum() / answers.draws.sum()) for _, part in parts]

    for more in range(0, _MOST_ASKED, _STEP):
        growth = 1 + more / len(answers)
        conclusion = _conclusion(groups, [growth * size for size in sizes], shares)
        if conclusion != "answer more" and len(answers) + more >= FEWEST_ANSWERS:
            return Assessment("answer more" if more else conclusion, more, groups)
    return Assessment("answer more", _MOST_ASKED, groups)


def wilson_interval(share: float, size: float, z: float = _SHOWN) -> tuple[float, float]:
    centre = (share + z**2 / (2 * size)) / (1 + z**2 / size)
    reach = z * math.sqrt(share * (1 - share) / size + z**2 / (4 * size**2)) / (1 + z**2 / size)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def _conclusion(groups: list[Group], sizes: list[float], shares: list[float]) -> Conclusion:
    """Conclude from groups that are worth `sizes` answers, and have these `shares` of all."""

    def any_is_off(z: float) -> bool:
        for group, size, share in zip(groups, sizes, shares, strict=True):
            low, high = wilson_interval(group.observed, size, z)
            is_large = share * abs(group.claimed - group.observed) >= GAP
            if is_large and not low <= group.claimed <= high:
                return True
        return False

    if any_is_off(_STRICT):
        return "does not hold"
    claimed, observed = groups[0].claimed, groups[0].observed
    low, high = wilson_interval(observed, sizes[0])
    is_near = abs(claimed - observed) < GAP and max(claimed - low, high - claimed) < TOLERANCE
    return "holds" if is_near and not any_is_off(_SHOWN) else "answer more"


def _effective_size(answers: Answers) -> float:
    """How many independent answers of one confidence these are worth, for measuring the gap.

    Fewer where mistakes repeat within a text, and more where confidence foretells the answers.
    """
    weight, confidence = answers.draws / answers.draws.sum(), answers.confidence
    errors = answers.correct - confidence
    deviations = (errors - answers.mean(errors)) ** 2
    if_independent = float((weight**2 * deviations).sum())
    clustering = answers.standard_error(errors) ** 2 / if_independent if if_independent else 1
    # What confidence foretells must show both in its own spread and in the answers.
    claimed, observed = answers.mean(confidence), answers.mean(answers.correct)
    promised = claimed * (1 - claimed) / max(answers.mean(confidence * (1 - confidence)), 1e-9)
    shown = observed * (1 - observed) / max(answers.mean(deviations), 1e-9)
    return float(max(1, min(promised, shown)) / (weight**2).sum() / clustering)


def _group(name: str, answers: Answers) -> Group:
    observed = answers.mean(answers.correct)
    interval = wilson_interval(observed, _effective_size(answers))
    return Group(name, len(answers), answers.mean(answers.confidence), observed, interval)
