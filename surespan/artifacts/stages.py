"""The stages that a manifest lists, and the migration from formats 1 and 2, which listed none."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, PositiveInt

from surespan.confidence.efforts import DoubtRule, Routing
from surespan.records import BaseCheckpoint, Record

# The name of a student's stage, of its graphs, and of its files.
STUDENT = "student"
# The weights of a run's exits.
EXITS_FILE = "exits.safetensors"


class Reference(Record):
    """An input, and the logits `[pieces, tags]` that the original model gave for it."""

    pieces: list[int] = Field(min_length=1)
    logits: list[list[float]]


class Student(Record):
    """A separate, small model that reads the same pieces and has the same tags."""

    base_model: BaseCheckpoint
    weights_sha256: str


class StageSpec(Record):
    """One stage. The last is the model that the rest of the manifest describes."""

    # For people, and for metrics.
    name: str
    # Its key in the manifest's `graphs` and `fp32_layers`.
    graph: str
    # The share of the pieces that reach it, in the data that chose the threshold.
    share: float = 1
    student: Student | None = None
    # In a model with exits, how many of the encoder's layers have run when it ends.
    layers: PositiveInt | None = None
    # Those of the last stage are the manifest's.
    references: list[Reference] = Field(default_factory=list)


def single_stage(head: str) -> list[StageSpec]:
    """List the one stage of a plain model, whose graph is named after its head."""
    return [StageSpec(name="model", graph=head)]


def cascade_stages(
    head: str, student: Student, references: list[Reference], *, teacher_share: float = 0
) -> list[StageSpec]:
    """List a student, which gave these references, and the teacher that it hands rows on to."""
    return [
        StageSpec(name=STUDENT, graph=STUDENT, student=student, references=references),
        StageSpec(name="teacher", graph=head, share=teacher_share),
    ]


def exit_stages(layers: Sequence[int], references: Sequence[list[Reference]]) -> list[StageSpec]:
    """List a stage for each of `layers`, which end with the last, and each exit's references."""
    stages = []
    for count, of_stage in zip(layers, [*references, []], strict=True):
        name = f"layer{count}"
        stages.append(StageSpec(name=name, graph=name, layers=count, references=of_stage))
    return stages


class Cascade(Record):
    """A student and its routing as format 2 stored them. Model ids are still made from this."""

    student: BaseCheckpoint
    student_sha256: str
    references: list[Reference]
    rule: DoubtRule = "doubt/1"
    threshold: float | None = Field(default=None, ge=0, le=1)
    teacher_share: float = 0

    def settings(self) -> dict[str, Any]:
        """Return the fields that decide an answer."""
        return self.hashed_fields({"student_sha256", "rule", "threshold"})


def with_stages(content: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a manifest of format 1 or 2, with `stages` in place of `cascade`."""
    fields = dict(content)
    head = fields.get("head", "tagger")
    stored = fields.pop("cascade", None)
    if stored is None:
        return fields | {"stages": single_stage(head)}
    cascade = Cascade.model_validate(stored)
    student = Student(base_model=cascade.student, weights_sha256=cascade.student_sha256)
    stages = cascade_stages(head, student, cascade.references, teacher_share=cascade.teacher_share)
    routing = Routing(rule=cascade.rule, threshold=cascade.threshold)
    return fields | {"stages": stages, "routing": routing}
