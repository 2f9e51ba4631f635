"""How doubtful a word may be and still be masked."""

from collections.abc import Collection

from pydantic import Field

from surespan.records import Record

# For a model with no recall goal. It was chosen on the dev sets of CoNLL-2003 and EWT.
DEFAULT_THRESHOLD = 0.03


class RecallGoal(Record):
    """The share of mentions with these labels that a threshold was shown to mask."""

    target_recall: float
    confidence_level: float
    labels: list[str]


class Masking(Record):
    """A word is masked if its probability of a masked label, at `temperature`, is `threshold`.

    It has a separate temperature, so that a later fit of the confidence leaves the goal intact.
    """

    temperature: float = Field(gt=0)
    threshold: float = Field(default=DEFAULT_THRESHOLD, gt=0, le=1)
    goal: RecallGoal | None = None

    def promise(self, labels: Collection[str], threshold: float) -> str:
        """Say what is known about masking these labels at a threshold."""
        goal = self.goal
        at = f"Masking at threshold {threshold:g}"
        if goal and set(goal.labels) <= set(labels) and threshold <= self.threshold:
            return (
                f"{at}, which masks {100 * goal.target_recall:g}% of {', '.join(goal.labels)} or "
                "more in text like the calibration data. It is no guarantee on other text."
            )
        return (
            f"{at}, which is no guarantee: some names will be missed. `calibrate --target-recall` "
            "finds the threshold for a goal on your text."
        )
