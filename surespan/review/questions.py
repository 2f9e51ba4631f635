"""A review in progress: the next question, the saving of an answer, and the outcome."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from surespan.review.answers import Predictions
from surespan.review.assessment import Assessment, assess, wilson_interval
from surespan.review.verdicts import Verdict, WholeText, write_verdicts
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

    def rows(self) -> list[list[str]]:
        """The table of claimed and observed precision, with its heading."""
        rows = [["entities", "answers", "claimed", "observed", "90% interval"]]
        for group in self.assessment.groups:
            shares = [f"{group.claimed:.0%}", f"{group.observed:.0%}", _range(group.interval)]
            rows.append([group.name, str(group.answers), *shares])
        return rows

    def notes(self) -> list[str]:
        notes = []
        if self.skipped:
            notes.append(f"Skipped, and in no figure: {self.skipped}.")
        if self.whole_texts:
            interval = wilson_interval(self.with_a_miss / self.whole_texts, self.whole_texts)
            notes.append(
                f"A name was missed in {self.with_a_miss} of {self.whole_texts} whole texts, which "
                f"means {_range(interval)} of all."
            )
        else:
            notes.append("This says nothing of names that were missed. --recall N asks about them.")
        return notes


# The advice and the next command, given the assessment and the number of open questions.
Advise = Callable[[Assessment, int], tuple[str, str]]


class Questions:
    """The questions of a verdict file, in its order. Each reply is saved before it counts."""

    def __init__(
        self,
        predictions: Predictions,
        path: Path,
        *,
        labels: Collection[str],
        meanings: Mapping[str, str],
        advise: Advise,
    ) -> None:
        self._predictions, self._path, self._advise = predictions, path, advise
        self._labels, self._meanings = labels, _USUAL_MEANINGS | dict(meanings)
        self._whole = [(r.text, r.nothing_missed) for r in predictions.records if r.nothing_missed]
        self._all: list[tuple[str, Verdict | WholeText]] = [*predictions.verdicts(), *self._whole]

    def __len__(self) -> int:
        return len(self._all)

    def reply(self, number: int, reply: Reply) -> None:
        _, question = self._all[number]
        was = question.correct, question.skipped
        question.correct = {"yes": True, "no": False}.get(reply)
        question.skipped = reply == "skip"
        try:
            write_verdicts(self._path, self._predictions.records)
        except BaseException:
            question.correct, question.skipped = was
            raise

    def state(self) -> dict[str, Any]:
        """What the page shows. It holds no confidence while a question is open."""
        waiting = self._open()
        state: dict[str, Any] = {"done": len(self) - len(waiting), "total": len(self)}
        # Every question before the first open one has a reply.
        previous = (waiting[0] if waiting else len(self)) - 1
        state["undo"] = previous if previous >= 0 else None
        if waiting:
            return state | {"question": self._question(waiting[0])}
        outcome = self.outcome()
        result = {
            "headline": outcome.assessment.headline,
            "explanation": outcome.assessment.explanation,
            "rows": outcome.rows(),
            "notes": outcome.notes(),
            "advice": outcome.advice,
            "command": outcome.next_command,
        }
        return state | {"result": result}

    def outcome(self) -> ReviewOutcome:
        assessment, waiting = assess(self._predictions.answers()), len(self._open())
        read = [own.correct for _, own in self._whole if own.correct is not None]
        skipped = sum(own.skipped and own.correct is None for _, own in self._all)
        advice = self._advise(assessment, waiting)
        return ReviewOutcome(assessment, waiting, skipped, len(read), read.count(False), *advice)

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


def _range(interval: tuple[float, float]) -> str:
    return "{:.0%} to {:.0%}".format(*interval)
