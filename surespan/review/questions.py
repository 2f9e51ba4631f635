"""A review in progress: the next question, the saving of an answer, and the outcome."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from surespan.formatting import counted
from surespan.review.advice import Advisor
from surespan.review.answers import Predictions
from surespan.review.assessment import Assessment, assess, percent_range, wilson_interval
from surespan.review.drawing import Supply
from surespan.review.verdicts import Verdict, VerdictFile, WholeText
from surespan.spans import Span

Reply = Literal["yes", "no", "skip", "undo"]

# The characters that are shown on each side of an entity.
_CONTEXT = 300
_USUAL_MEANINGS = {
    "PER": "a person",
    "ORG": "an organisation",
    "LOC": "a place",
    "MISC": "another name, such as a nationality, an event or a product",
}


@dataclass(frozen=True)
class ReviewOutcome:
    """Where a review stands. `open` questions have no answer, and were not skipped."""

    assessment: Assessment
    open: int
    skipped: int
    # Of the texts that were read whole: all, and those in which a name was missed.
    whole_texts: int
    with_a_miss: int
    advice: str
    next_command: str
    calibrated: bool = True
    # The rows of the input that had no usable text.
    bad_rows: int = 0

    def rows(self) -> list[list[str]]:
        """The table of claimed and observed precision, with its heading."""
        rows = [["entities", "answers", "claimed", "observed", "90% interval"]]
        for group in self.assessment.groups:
            shares = [
                f"{group.claimed:.0%}",
                f"{group.observed:.0%}",
                percent_range(group.interval),
            ]
            rows.append([group.name, str(group.answers), *shares])
        return rows

    def notes(self) -> list[str]:
        notes = []
        if not self.calibrated:
            notes.append("This model is uncalibrated, so what it claims are its raw scores.")
        if self.bad_rows:
            notes.append(f"Passed over in the input: {counted(self.bad_rows, 'bad row')}.")
        if self.skipped:
            notes.append(f"Skipped, and in no figure: {self.skipped}.")
        if self.whole_texts:
            interval = wilson_interval(self.with_a_miss / self.whole_texts, self.whole_texts)
            texts = counted(self.whole_texts, "whole text")
            notes.append(
                f"A name was missed in {self.with_a_miss} of {texts}, which means "
                f"{percent_range(interval)} of all."
            )
        else:
            notes.append("This says nothing of names that were missed. --recall N asks about them.")
        return notes


class StaleReplyError(Exception):
    """The reply comes from a page that has not seen a later one."""


class Questions:
    """The questions of a verdict file, in its order. Each reply is saved before it counts.

    Args:
        file, predictions: The verdict file, and what the model finds in its texts.
        supply: Where more entities would come from, or None if the input was not read.
        labels, meanings: The labels that are asked about, and the model's words for them.
    """

    def __init__(
        self,
        file: VerdictFile,
        predictions: Predictions,
        supply: Supply | None,
        *,
        labels: Collection[str],
        meanings: Mapping[str, str],
    ) -> None:
        self._file, self._predictions, self._supply = file, predictions, supply
        self._labels, self._meanings = labels, _USUAL_MEANINGS | dict(meanings)
        self._list_questions()

    def __len__(self) -> int:
        return len(self._all)

    def reply(self, number: int, reply: Reply, version: str | None) -> None:
        """Save a reply from a page that showed this `version` of the file, unless that is old."""
        with self._file.locked():
            self._refresh()
            is_awaited = number in self._open() or (reply == "undo" and number < len(self))
            if version not in (None, self._file.version) or not is_awaited:
                raise StaleReplyError
            _, question = self._all[number]
            was = question.correct, question.skipped
            question.correct = {"yes": True, "no": False}.get(reply)
            question.skipped = reply == "skip"
            try:
                self._file.save()
            except BaseException:
                question.correct, question.skipped = was
                raise

    def state(self, advisor: Advisor) -> dict[str, Any]:
        """Return what the page shows. It holds no confidence while a question is open."""
        self._refresh()
        waiting = self._open()
        state: dict[str, Any] = {"done": len(self) - len(waiting), "total": len(self)}
        state["version"] = self._file.version
        # Every question before the first open one has a reply.
        previous = (waiting[0] if waiting else len(self)) - 1
        state["undo"] = previous if previous >= 0 else None
        if waiting:
            return state | {"question": self._question(waiting[0])}
        outcome = self.outcome(advisor)
        result = {
            "headline": outcome.assessment.headline,
            "explanation": outcome.assessment.explanation,
            "rows": outcome.rows(),
            "notes": outcome.notes(),
            "advice": outcome.advice,
            "command": outcome.next_command,
        }
        return state | {"result": result}

    def outcome(self, advisor: Advisor) -> ReviewOutcome:
        self._refresh()
        assessment, waiting = self._assessment(), len(self._open())
        read = [own.correct for _, own in self._whole if own.correct is not None]
        advice = advisor.advise(assessment, self._file.records, waiting=waiting)
        return ReviewOutcome(
            assessment=assessment,
            open=waiting,
            skipped=sum(own.skipped and own.correct is None for _, own in self._all),
            whole_texts=len(read),
            with_a_miss=read.count(False),
            advice=advice.text,
            next_command=advice.command,
            calibrated=advisor.manifest.is_calibrated,
            bad_rows=advisor.bad_rows,
        )

    def _assessment(self) -> Assessment:
        """Judge the answers, and ask for no more than the file and the input can give."""
        assessment = assess(self._predictions.answers())
        waiting = sum(isinstance(self._all[number][1], Verdict) for number in self._open())
        if self._supply is None or assessment.more <= waiting:
            return assessment
        undrawn = self._supply.undrawn(self._file.records, most=assessment.more - waiting)
        return assessment.within(waiting + undrawn)

    def _refresh(self) -> None:
        """Take up what another review, or a person with an editor, has written meanwhile."""
        self._file.refresh()
        if self._file.records is not self._listed:
            self._predictions.follow(self._file.records)
            self._list_questions()

    def _list_questions(self) -> None:
        self._listed = self._file.records
        self._whole = [(r.text, r.nothing_missed) for r in self._file.records if r.nothing_missed]
        self._all: list[tuple[str, Verdict | WholeText]] = [
            *self._predictions.verdicts(),
            *self._whole,
        ]

    def _open(self) -> list[int]:
        return [
            n for n, (_, own) in enumerate(self._all) if own.correct is None and not own.skipped
        ]

    def _question(self, number: int) -> dict[str, Any]:
        text, question = self._all[number]
        if isinstance(question, WholeText):
            spans = [span for span in self._predictions.by_text[text] if span.label in self._labels]
            shown = _marked(text, spans, 0, len(text))
            kinds = [self._meanings.get(label, label) for label in self._labels]
            return {"number": number, "labels": kinds, "pieces": shown}
        shown = _marked(text, [question.span], question.start - _CONTEXT, question.end + _CONTEXT)
        label, meaning = question.label, self._meanings.get(question.label)
        return {"number": number, "label": label, "meaning": meaning, "pieces": shown}


def _marked(text: str, spans: list[Span], start: int, end: int) -> list[tuple[str, str | None]]:
    """Cut a stretch of text into pieces, each with its label or None. An outer span wins."""
    pieces: list[tuple[str, str | None]] = [("…" * (start > 0), None)]
    reached = max(start, 0)
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= reached:
            pieces += [
                (text[reached : span.start], None),
                (text[span.start : span.end], span.label),
            ]
            reached = span.end
    return [*pieces, (text[reached:end] + "…" * (end < len(text)), None)]
