"""What an evaluation shows about a model's confidence, in words, and the remedy."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surespan.artifacts.manifest import Manifest
from surespan.corpus import Corpus
from surespan.eval.metrics import Outcomes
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
        return " ".join(filter(None, [self.headline, *self.findings, self.remedy]))


def conclude(outcomes: Outcomes, raw: Outcomes, corpus: Corpus, manifest: Manifest) -> Conclusion:
    """Judge the confidence by a review's rule, with the gold labels as its answers.

    Args:
        outcomes, raw: The model's entities with their confidence, and with their raw scores.
        corpus, manifest: The data that they were found in, and the model's manifest.
    """
    findings = []
    if not manifest.is_calibrated:
        findings.append("This model is uncalibrated: its confidences are raw scores.")
    before, after = raw.scores().ece, outcomes.scores().ece
    if before is None or after is None:
        return Conclusion("undecided", [*findings, "The model finds no entity in it."], None)

    draws, document = np.ones_like(outcomes.example), corpus.document_numbers()[outcomes.example]
    answers = Answers(outcomes.label, outcomes.confidence, outcomes.correct, draws, document)
    assessment = assess(answers)
    whole = assessment.groups[0]
    findings.append(
        f"The model claims that {whole.claimed:.0%} of its entities are right, and "
        f"{whole.observed:.0%} are. {assessment.reason}"
    )
    is_worse = after - before >= _WORSE
    if is_worse:
        findings.append(
            f"Calibration makes it worse here: ECE is {100 * before:.1f} before calibration and "
            f"{100 * after:.1f} after."
        )
    confidence = "undecided" if assessment.conclusion == "answer more" else assessment.conclusion
    fingerprint = corpus.fingerprint()
    for role, verb in (("train", "trained"), ("calibration", "calibrated")):
        if manifest.data.get(role) == fingerprint:
            findings.append(f"But the model was {verb} on this very data: judge it on other text.")
            return Conclusion(confidence, findings, None, whole.gap < GAP)
    needs_a_fit = is_worse or not manifest.is_calibrated or confidence == "does not hold"
    return Conclusion(confidence, findings, _REMEDY if needs_a_fit else None, whole.gap < GAP)
