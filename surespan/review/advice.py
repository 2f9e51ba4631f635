"""What to do after a review, and the command that does it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import Manifest
from surespan.formatting import counted
from surespan.review.assessment import Assessment
from surespan.review.commands import as_argument, command_line, input_argument, unused_name
from surespan.review.verdicts import FEWEST_TO_FIT, VerdictRecord, drawn_in, was_fitted_to

# How many entities a review asks about, unless it is told.
COUNT = 100


class Advice(NamedTuple):
    text: str
    command: str


@dataclass(frozen=True, kw_only=True)
class Advisor:
    """Suggests the next command from the arguments of a review."""

    model: Location
    manifest: Manifest
    source: Path
    out: Path
    model_flags: Sequence[str]
    # Those that say how the input is read, and which labels are wanted.
    input_flags: Sequence[str]
    bad_rows: int
    seed: int
    port: int
    has_page: bool

    def for_the_page(self) -> Self:
        """Return one whose commands work in any folder, while this review still has its port."""
        model = self.model
        if model.folder == Path(model.name).expanduser():
            model = replace(model, name=str(model.folder.absolute()))
        source = self.source
        if not self._is_piped:
            source = source.absolute()
        return replace(self, model=model, source=source, out=self.out.absolute(), port=0)

    def advise(
        self, assessment: Assessment, records: Sequence[VerdictRecord], *, waiting: int
    ) -> Advice:
        """Choose the next step.

        Args:
            assessment: What the answers so far show.
            records: The lines of the verdict file.
            waiting: How many questions have no answer yet, and were not skipped.
        """
        if waiting:
            are_open = counted(waiting, "question is", "questions are")
            how = "To go on"
            if not self.has_page:
                how = 'Set each "correct": null in the file to true or false, and then'
            return Advice(f"{are_open} open. {how}:", self._review(as_argument(self.out)))
        if was_fitted_to(self.manifest, records):
            return self._on_the_input(
                "The model was fitted to answers in this review, which flatters it. For a fair "
                "test",
                self._review(self._beside("", ".jsonl"), f"--seed={self.seed + 99}"),
            )
        if assessment.more:
            return self._on_the_input("To go on", self._extended(records, assessment.more))
        if assessment.conclusion == "does not hold":
            return self._calibrate("Fit the confidence to your answers")
        if assessment.conclusion == "holds" and not self.manifest.is_calibrated:
            return self._calibrate("To keep that as the model's calibration")
        if assessment.conclusion == "holds":
            return self._on_the_input("Use the model as it is", self._predict())
        if assessment.groups and assessment.groups[0].answers >= FEWEST_TO_FIT:
            return self._calibrate(
                "Add more text to the input and raise --count, or fit the confidence to the "
                "answers so far"
            )
        return self._on_the_input(
            "Add more text to the input, and then", self._extended(records, COUNT)
        )

    @property
    def _is_piped(self) -> bool:
        return input_argument(self.source) == "-"

    def _on_the_input(self, advice: str, command: str) -> Advice:
        if self._is_piped:
            advice += ", with the text on standard input again"
        return Advice(f"{advice}:", command)

    def _review(self, out: str, *flags: str) -> str:
        if not self.has_page:
            return self._command("review", out, "--no-page", *flags)
        if self.port:
            return self._command("review", out, f"--port={self.port}", *flags)
        return self._command("review", out, *flags)

    def _extended(self, records: Sequence[VerdictRecord], more: int) -> str:
        return self._review(as_argument(self.out), "--count", str(len(drawn_in(records)) + more))

    def _predict(self) -> str:
        out = self._beside("-entities", ".jsonl")
        if self.bad_rows:
            return self._command("predict", out, f"--max-bad-rows={self.bad_rows}")
        return self._command("predict", out)

    def _command(self, name: str, out: str, *flags: str) -> str:
        arguments = [as_argument(self.model.name), input_argument(self.source), "--out", out]
        return command_line(name, *arguments, *self.input_flags, *self.model_flags, *flags)

    def _calibrate(self, advice: str) -> Advice:
        files = ["--verdicts", as_argument(self.out), "--out", self._beside("-model")]
        command = command_line("calibrate", as_argument(self.model.name), *files, *self.model_flags)
        return Advice(f"{advice}:", command)

    def _beside(self, ending: str, suffix: str = "") -> str:
        """Name a new file or folder after the verdict file, and beside it."""
        return unused_name(self.out.parent, self.out.stem + ending, suffix)
