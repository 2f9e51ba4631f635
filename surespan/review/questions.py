"""A review in progress: the next question, the saving of an answer, and the outcome."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from surespan.extractor import Extractor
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
        """Return the table of claimed and observed precision, with its heading."""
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
        """Return what a reader of the table should also know, as sentences."""
        notes = []
        if not self.calibrated:
            notes.append("This model is uncalibrated, so what it claims are its raw scores.")
        if self.bad_rows:
            notes.append(f"Left out of the input: {counted(self.bad_rows, 'bad row')}.")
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
        extractor: That model, for any text that another review adds to the file.
        supply: Where more entities would come from, or None if the input was not read.
        labels: Those that are asked about.
    """

    def __init__(
        self,
        file: VerdictFile,
        predictions: Predictions,
        extractor: Extractor,
        *,
        supply: Supply | None,
        labels: Collection[str],
    ) -> None:
        self._file = file
        self._predictions = predictions
        self._extractor = extractor
        self._supply = supply
        self._labels = labels
        self._meanings = _USUAL_MEANINGS | extractor.manifest.descriptions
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
            earlier = question.correct, question.skipped
            question.correct = {"yes": True, "no": False}.get(reply)
            question.skipped = reply == "skip"
            try:
                self._file.save()
            except BaseException:
                question.correct, question.skipped = earlier
                raise

    def state(self, advisor: Advisor) -> dict[str, Any]:
        """Return what the page shows. It holds no confidence while a question is open."""
        self._refresh()
        waiting = self._open()
        state: dict[str, Any] = {
            "done": len(self) - len(waiting),
            "total": len(self),
            "version": self._file.version,
            "undo": None,
        }
        # Every question before the first open one has a reply.
        replied = min(waiting, default=len(self))
        if replied:
            state["undo"] = replied - 1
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
        """Return where the review stands, by the file as it is now."""
        self._refresh()
        assessment = self._assessment()
        waiting = len(self._open())
        skipped = 0
        nothing_missed = []
        for _, question in self._all:
            if question.correct is None and question.skipped:
                skipped += 1
            if question.correct is not None and isinstance(question, WholeText):
                nothing_missed.append(question.correct)
        advice = advisor.advise(assessment, self._file.records, waiting=waiting)
        return ReviewOutcome(
            assessment=assessment,
            open=waiting,
            skipped=skipped,
            whole_texts=len(nothing_missed),
            with_a_miss=nothing_missed.count(False),
            advice=advice.text,
            next_command=advice.command,
            calibrated=advisor.manifest.is_calibrated,
            bad_rows=advisor.bad_rows,
        )

    def _assessment(self) -> Assessment:
        """Judge the answers, and ask for no more than the file and the input can give."""
        assessment = assess(self._predictions.answers())
        waiting = sum(_is_open(verdict) for _, verdict in self._predictions.verdicts)
        if self._supply is None or assessment.more <= waiting:
            return assessment
        undrawn = self._supply.undrawn(self._file.records, most=assessment.more - waiting)
        return assessment.within(waiting + undrawn)

    def _refresh(self) -> None:
        """Take up what another review, or a person with an editor, has written meanwhile."""
        self._file.refresh()
        if self._file.records is not self._listed:
            self._predictions.follow(self._file.records, self._extractor)
            self._list_questions()

    def _list_questions(self) -> None:
        self._listed = self._file.records
        self._all: list[tuple[str, Verdict | WholeText]] = list(self._predictions.verdicts)
        for record in self._file.records:
            if record.nothing_missed:
                self._all.append((record.text, record.nothing_missed))

    def _open(self) -> list[int]:
        return [number for number, (_, question) in enumerate(self._all) if _is_open(question)]

    def _question(self, number: int) -> dict[str, Any]:
        text, question = self._all[number]
        if isinstance(question, WholeText):
            spans = [span for span in self._predictions.by_text[text] if span.label in self._labels]
            shown = _marked(text, spans, 0, len(text))
            kinds = [self._meanings.get(label, label) for label in self._labels]
            return {"number": number, "labels": kinds, "pieces": shown}
        shown = _marked(text, [question.span], question.start - _CONTEXT, question.end + _CONTEXT)
        meaning = self._meanings.get(question.label)
        return {"number": number, "label": question.label, "meaning": meaning, "pieces": shown}


def _is_open(question: Verdict | WholeText) -> bool:
    return question.correct is None and not question.skipped


def _marked(text: str, spans: list[Span], start: int, end: int) -> list[tuple[str, str | None]]:
    """Cut a stretch of text into pieces, each with its label or None. An outer span wins."""
    pieces: list[tuple[str, str | None]] = []
    if start > 0:
        pieces.append(("…", None))
    reached = max(start, 0)
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= reached:
            pieces.append((text[reached : span.start], None))
            pieces.append((text[span.start : span.end], span.label))
            reached = span.end
    pieces.append((text[reached:end], None))
    if end < len(text):
        pieces.append(("…", None))
    return pieces
