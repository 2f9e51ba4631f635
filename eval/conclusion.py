"""What an evaluation shows about a model's confidence, in words, and the remedy."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surespan.artifacts.manifest import Manifest
from surespan.corpus import Corpus
from surespan.eval.metrics import Outcomes
from surespan.eval.sampling import ece_floor
from surespan.review.answers import Answers
from surespan.review.assessment import GAP, assess

# A smaller rise in ECE is not worth a new calibration.
_WORSE = 0.01
_HEADLINES = {
    "holds": "The confidence holds on this data.",
    "does not hold": "The confidence does not hold on this data.",
    "undecided": "This data cannot tell whether the confidence holds.",
}
_REMEDY = (
    "Fit the confidence with `surespan calibrate`, to labelled text of this kind that the model "
    "was not trained on, and judge the result on other text."
)


@dataclass(frozen=True)
class Conclusion:
    """Whether the confidence holds, why, and what to do if anything needs doing."""

    confidence: Literal["holds", "does not hold", "undecided"]
    findings: list[str]
    remedy: str | None
    # Whether the gap in all the entities together is small, whatever that in a band or a label.
    agrees_overall: bool = False

    @property
    def headline(self) -> str:
        if self.confidence == "does not hold" and self.agrees_overall:
            return "The confidence does not hold on part of this data."
        return _HEADLINES[self.confidence]

    @property
    def text(self) -> str:
        sentences = [self.headline, *self.findings]
        if self.remedy:
            sentences.append(self.remedy)
        return " ".join(sentences)


def conclude(outcomes: Outcomes, raw: Outcomes, corpus: Corpus, manifest: Manifest) -> Conclusion:
    """Judge the confidence by a review's rule, with the gold labels as its answers.

    Args:
        outcomes, raw: The model's entities with their confidence, and with their raw scores.
        corpus, manifest: The data that they were found in, and the model's manifest.
    """
    findings = []
    if not manifest.is_calibrated:
        findings.append("This model is uncalibrated: its confidences are raw scores.")
    before = raw.scores().ece
    after = outcomes.scores().ece
    if before is None or after is None:
        return Conclusion("undecided", [*findings, "The model finds no entity in it."], None)

    answers = Answers(
        labels=outcomes.label,
        confidence=outcomes.confidence,
        correct=outcomes.correct,
        draws=np.ones_like(outcomes.example),
        document=corpus.document_numbers()[outcomes.example],
    )
    assessment = assess(answers)
    whole = assessment.groups[0]
    findings.append(
        f"The model claims that {whole.claimed:.0%} of its entities are right, and "
        f"{whole.observed:.0%} are. {assessment.reason}"
    )
    # On few entities, ECE moves by about its floor from chance alone.
    is_worse = after - before >= max(_WORSE, ece_floor(outcomes.confidence) or 0)
    if is_worse:
        findings.append(
            f"Calibration makes it worse here: ECE is {100 * before:.1f} before calibration and "
            f"{100 * after:.1f} after."
        )
    confidence = "undecided" if assessment.conclusion == "answer more" else assessment.conclusion
    remedy = None
    if verb := _earlier_use(corpus, manifest):
        findings.append(f"But the model was {verb} on this very data: judge it on other text.")
    elif is_worse or not manifest.is_calibrated or confidence == "does not hold":
        remedy = _REMEDY
    return Conclusion(confidence, findings, remedy, agrees_overall=whole.gap < GAP)


def _earlier_use(corpus: Corpus, manifest: Manifest) -> str | None:
    """Say whether the model was "trained" or "calibrated" on this corpus, or return None."""
    fingerprint = corpus.fingerprint()
    if manifest.data.get("train") == fingerprint:
        return "trained"
    if manifest.data.get("calibration") == fingerprint:
        return "calibrated"
    return None
