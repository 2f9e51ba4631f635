"""How far new text is from the text that a calibration was fitted on."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
        unusual: dict[str, Any] = {}
        if not self.calibrated:
            unusual["calibrated"] = False
        if self.bad_rows:
            unusual["bad_rows"] = self.bad_rows
        return printed | unusual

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
    """Compare text with the corpora of a calibration. What lies between them is familiar too."""
    if text.words < FEWEST_WORDS:
        reason = f"It has {counted(text.words, 'word')}, and a comparison needs {FEWEST_WORDS}."
        return Drift(None, None, [reason])
    distances = {name: _effect(name, text, calibration) / _ASPECTS[name][0] for name in _ASPECTS}
    far = sorted((name for name in distances if distances[name] > 1), key=lambda n: -distances[n])
    reasons = [_reason(name, text, calibration) for name in far]
    return Drift(not far, round(max(distances.values()), 3), reasons, text.entities > 0)


def _effect(name: str, text: Profile, calibration: Sequence[Profile]) -> float:
    """How far one share lies outside the corpora's, less a standard error on each side."""

    def interval(profile: Profile) -> tuple[float, float]:
        # On this scale, the standard error of a share depends on the count alone.
        angle = 2 * math.asin(math.sqrt(getattr(profile, name)))
        count = profile.words if name in WORD_SHARES else profile.entities
        error = 1 / math.sqrt(count) if count else math.inf
        return angle - error, angle + error

    low, high = interval(text)
    lows, highs = zip(*map(interval, calibration), strict=True)
    return float(max(0, low - max(highs), min(lows) - high))


def _reason(name: str, text: Profile, calibration: Sequence[Profile]) -> str:
    shares = [getattr(profile, name) for profile in calibration]
    usual = " to ".join(dict.fromkeys(f"{share:.1%}" for share in (min(shares), max(shares))))
    found = _ASPECTS[name][1].format(f"{getattr(text, name):.1%}")
    return f"{found}, against {usual} in the calibration data."
