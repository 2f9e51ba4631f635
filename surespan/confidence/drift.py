"""How far new text is from the text that a calibration was fitted on."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surespan.confidence.profile import WORD_SHARES, Profile
from surespan.formatting import counted

# Below this many words, a handful of sentences would decide.
FEWEST_WORDS = 500

# For each share: the effect size (Cohen's h) that is a distance of 1, and what it counts. Capitals
# and numbers get more room, as they swing within one kind of text: think of sports results in news.
_ASPECTS = {
    "confidence": (0.2, "The model's mean confidence is {}"),
    "capitalised": (0.6, "{} of the words start with a capital"),
    "capitals": (0.4, "{} of the words are in capitals"),
    "numbers": (0.7, "{} of the words are numbers"),
    "other_script": (0.2, "{} of the words are not in Latin letters"),
    "rare": (0.2, "{} of the words are rare, misspelt or in a language that the model seldom saw"),
    "personal": (0.2, "{} of the words are I, you and the like, as in mail and chat"),
    "chat": (0.3, "Questions, exclamations, links, tags and emoji come to {} of the words"),
}


@dataclass(frozen=True)
class Drift:
    """Whether text is like the calibration data. `familiar` is None for too little text.

    `distance` is the largest difference, on a scale where text over 1 is unfamiliar.
    """

    familiar: bool | None
    distance: float | None
    reasons: list[str]
    # Whether the model found an entity in the text, and whether its confidence was ever fitted.
    has_entities: bool = True
    calibrated: bool = True
    # The rows of the input that had no usable text.
    bad_rows: int = 0

    def as_dict(self) -> dict[str, Any]:
        """Return what `check --json` prints."""
        printed = {"familiar": self.familiar, "distance": self.distance, "reasons": self.reasons}
        if not self.calibrated:
            printed["calibrated"] = False
        if self.bad_rows:
            printed["bad_rows"] = self.bad_rows
        return printed

    def message(self, review_arguments: Sequence[str]) -> str:
        """Say what was found and what to do next, which is `surespan review` on these arguments."""
        if self.familiar is None:
            return f"Too little text to tell. {self.reasons[0]} Give more."
        distance = f"distance {self.distance:.2f}, where over 1 is unfamiliar"
        if self.familiar:
            lines = [
                f"This text looks like the calibration data in its style ({distance}).",
                "That is no test of the confidence, which can be far off on a new subject.",
            ]
        else:
            lines = [f"This text looks unlike the calibration data ({distance}):"]
            lines += [f"- {reason}" for reason in self.reasons]
        if not self.calibrated:
            lines.append("This model is uncalibrated: its confidences are raw scores.")
        command = ["surespan", "review", *review_arguments]
        if self.has_entities:
            lines.append("Only answers can show how right the confidence is. To give some:")
        else:
            lines.append("The model finds no entity in it. To see whether it misses some:")
            command += ["--recall", "10"]
        return "\n".join([*lines, f"  {shlex.join(command)}"])


def compare(text: Profile, calibration: Sequence[Profile]) -> Drift:
    """Compare text with the corpora of a calibration. What lies between them is familiar too.

    Args:
        text: The profile of the new text, with the model's entities in it.
        calibration: One for each corpus, as a manifest stores them.
    """
    if text.words < FEWEST_WORDS:
        reason = f"It has {counted(text.words, 'word')}, and a comparison needs {FEWEST_WORDS}."
        return Drift(None, None, [reason])
    distances = {}
    for name, (unit, _) in _ASPECTS.items():
        distances[name] = _effect(name, text, calibration) / unit
    farthest_first = sorted(distances, key=lambda name: -distances[name])
    reasons = [_reason(name, text, calibration) for name in farthest_first if distances[name] > 1]
    return Drift(
        familiar=not reasons,
        distance=round(max(distances.values()), 3),
        reasons=reasons,
        has_entities=text.entities > 0,
    )


def _effect(name: str, text: Profile, calibration: Sequence[Profile]) -> float:
    """Return how far one share lies outside the corpora's, less a standard error on each side."""
    low, high = _interval(name, text)
    intervals = np.array([_interval(name, profile) for profile in calibration])
    return float(max(0, low - intervals.max(), intervals.min() - high))


def _interval(name: str, profile: Profile) -> tuple[float, float]:
    """Return a share on the scale of Cohen's h, less and plus a standard error."""
    count = profile.words if name in WORD_SHARES else profile.entities
    if not count:
        return -math.inf, math.inf
    angle = 2 * math.asin(math.sqrt(getattr(profile, name)))
    # On this scale, the standard error of a share depends on the count alone.
    error = 1 / math.sqrt(count)
    return angle - error, angle + error


def _reason(name: str, text: Profile, calibration: Sequence[Profile]) -> str:
    _, sentence = _ASPECTS[name]
    found = sentence.format(f"{getattr(text, name):.1%}")
    shares = [getattr(profile, name) for profile in calibration]
    lowest, highest = f"{min(shares):.1%}", f"{max(shares):.1%}"
    usual = lowest if lowest == highest else f"{lowest} to {highest}"
    return f"{found}, against {usual} in the calibration data."
