"""`surespan.json`, the file with which a run or a bundle describes itself."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from surespan.artifacts.history import Parity, Training
from surespan.artifacts.stages import (
    Cascade,
    Reference,
    StageSpec,
    Student,
    cascade_stages,
    exit_stages,
    single_stage,
    with_stages,
)
from surespan.confidence import Calibration
from surespan.confidence.efforts import AtEffort, Effort, Routing
from surespan.confidence.masking import Masking
from surespan.confidence.preset import Preset
from surespan.confidence.profile import Profile
from surespan.errors import InputError, check_choice
from surespan.heads.base import HeadName
from surespan.heads.mrc import OUTPUTS
from surespan.io.stored import Stored
from surespan.records import BaseCheckpoint, Fingerprint, digest
from surespan.tags import ContextRule, Scheme, model_labels, possible_schemes
from surespan.text.case import CaseRule
from surespan.text.mecab import Segmenter
from surespan.text.sentences import SentenceRule
from surespan.text.windows import WindowShape
from surespan.text.words import WordRule

logger = logging.getLogger(__name__)

MANIFEST = "surespan.json"
TOKENIZER = "tokenizer.json"
Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[str, ...] = get_args(Precision)
# The settings that can change without new weights or a new graph.
RULES = ("scheme", "sentence_rule", "word_rule", "case_rule", "context_rule")
# What `calibrate` fits.
FITTED = ("calibration", "near_misses", "masking")
_PRESET_SETTINGS = (*RULES, "window", *FITTED, "profiles", "efforts")

Kind = Literal["run", "bundle"]
# A plain name, so that a manifest cannot point outside its folder.
FileName = Annotated[str, Field(pattern=r"^\w[\w.\-]*$")]


def checksum_of(content: dict[str, Any]) -> str:
    """Hash a manifest's values, so that other line ends or indents do not count."""
    return digest({**content, "checksum": None})


def is_edited(content: dict[str, Any]) -> bool:
    return content.get("checksum") not in (None, checksum_of(content))


class Manifest(Stored):
    """All that is known of a run or a bundle, apart from its weights and its tokenizer."""

    remedy = "Copy it again from its source, or make it again."
    always_hashed = ("head", "sentence_rule", "calibration")

    format_version: int = 3
    kind: Kind
    head: HeadName = "tagger"
    labels: list[str]
    # The model's outputs, in the order of its logits.
    tags: list[str]
    # The tagger has a scheme, and the MRC head a description of each label.
    scheme: Scheme | None
    descriptions: dict[str, str] = Field(default_factory=dict)
    sentence_rule: SentenceRule = "prose/1"
    word_rule: WordRule
    case_rule: CaseRule | None = None
    context_rule: ContextRule | None = None
    segmenter: Segmenter | None = None
    window: WindowShape
    # The most pieces that the model's positions reach, if they have an end.
    longest_input: int | None = None
    calibration: Calibration = Calibration()
    # With none, a near miss has the head's own probability at the calibration's temperature.
    near_misses: Calibration | None = None
    # Only a model with a recall goal has one.
    masking: Masking | None = None
    # By label, the default threshold where no precision goal sets one. It is a probability, so it
    # holds under any calibration.
    lowest_confidence: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    # In the order in which a row meets them.
    stages: list[StageSpec] = Field(min_length=1)
    routing: Routing = Routing()
    # The effort that the fields of `AtEffort` are for here, and those fields at the others. A
    # stored manifest is at "balanced".
    effort: Effort = "balanced"
    efforts: dict[Effort, AtEffort] = Field(default_factory=dict)
    # One for each corpus that the calibration was fitted on.
    profiles: list[Profile] = Field(default_factory=list)
    # For a bundle that was calibrated again: the calibration that it was exported with.
    refitted_from: Calibration | None = None
    # For one that was also moved to other rules: those that it was exported with.
    upgraded_from: dict[str, str | None] | None = None
    base_model: BaseCheckpoint
    weights_sha256: str
    exits_sha256: str | None = None
    training: Training | None = None
    # By role: train, dev and calibration, and the texts that a student learnt from.
    data: dict[str, Fingerprint] = Field(default_factory=dict)
    libraries: dict[str, str] = Field(default_factory=dict)
    exporter: str | None = None
    # Precision -> the name of a stage's graph -> file.
    graphs: dict[str, dict[str, FileName]] = Field(default_factory=dict)
    # By graph name, the layers that int8 leaves in fp32, as `export` numbers them.
    fp32_layers: dict[str, list[int]] = Field(default_factory=dict)
    # By precision, including any that failed and so has no graph.
    parity: dict[str, Parity] = Field(default_factory=dict)
    # Says so if the gate did not run on this very copy.
    parity_note: str | None = None
    files: dict[FileName, str] = Field(default_factory=dict)
    references: list[Reference] = Field(default_factory=list)
    # Of all else in the file, as it was written.
    checksum: str | None = None

    @classmethod
    def check_content(cls, path: Path, content: dict[str, Any]) -> None:
        if is_edited(content):
            logger.warning(
                "%s was edited or damaged after it was written, so its confidences may be wrong. "
                "If that was not meant: %s",
                path,
                cls.remedy,
            )

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, content: Any) -> Any:
        is_older = isinstance(content, dict) and content.get("format_version") in (1, 2)
        if is_older and "stages" not in content:
            return with_stages(content)
        return content

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self._check_head()
        if not set(self.thresholds) <= set(self.labels):
            raise ValueError(f"the thresholds are for other labels than {self.labels}")
        if self.longest_input and self.window.size > self.longest_input:
            raise ValueError(f"the window is over the model's {self.longest_input} pieces")
        self._check_stages()
        self._check_graphs()
        for reference in self.references:
            if [len(row) for row in reference.logits] != [len(self.tags)] * len(reference.pieces):
                raise ValueError("the reference logits do not have one value for each tag")
        return self

    def _check_head(self) -> None:
        if self.head == "mrc":
            if self.tags != OUTPUTS or self.scheme:
                raise ValueError("the tags or the scheme are not those of the MRC head")
            if not self.labels or self.labels != sorted(self.descriptions):
                raise ValueError(f"labels {self.labels} are not those that have descriptions")
            if self.context_rule:
                raise ValueError("the MRC head has no context rule")
        elif self.labels != model_labels(self.tags):
            raise ValueError(f"labels {self.labels} are not those of tags {self.tags}")
        elif self.scheme not in possible_schemes(self.tags):
            raise ValueError(f"scheme {self.scheme!r} does not suit tags {self.tags}")
        elif self.descriptions:
            raise ValueError("a tagger has no descriptions")

    def _check_stages(self) -> None:
        # A model id covers these three layouts. Another must add what it depends on to `settings`.
        is_student = [stage.student is not None for stage in self.stages]
        layers = [stage.layers for stage in self.stages if stage.layers]
        if layers or self.exits_sha256:
            is_in_order = len(layers) == len(self.stages) > 1 and layers == sorted(set(layers))
            if any(is_student) or not is_in_order or not self.exits_sha256:
                raise ValueError("exits need a hash, and stages that each end on a later layer")
        elif is_student not in ([False], [True, False]):
            raise ValueError("the stages must be the model alone, or a student and then the model")
        if len(self.stages) == 1 and self.routing.threshold is not None:
            raise ValueError("a model with one stage has no routing threshold")

    def _check_graphs(self) -> None:
        if self.kind == "bundle" and "fp32" not in self.graphs:
            raise ValueError("a bundle must list an fp32 graph")
        for precision, files in self.graphs.items():
            if precision not in PRECISIONS:
                raise ValueError(f"precision {precision!r} is not one of {', '.join(PRECISIONS)}")
            for stage in self.stages:
                if stage.graph not in files:
                    raise ValueError(f"each precision must list a graph named {stage.graph!r}")

    @property
    def is_calibrated(self) -> bool:
        """Whether the confidence was fitted to labels, even if the fit left it as it was."""
        return self.calibration.method != "none" or "calibration" in self.data

    @property
    def thresholds(self) -> dict[str, float]:
        """The lowest confidence that is returned by default, for each label that has one."""
        goal = self.calibration.threshold
        if goal is None:
            return dict(self.lowest_confidence)
        return self.lowest_confidence | goal.by_label

    @property
    def taught_labels(self) -> list[str]:
        """The labels that it learnt from the model that it was trained from."""
        return self.training.taught_labels if self.training else []

    @property
    def cascade(self) -> Cascade | None:
        """The student and its routing as one record, or None for a model without a student."""
        first = self.stages[0]
        if first.student is None:
            return None
        return Cascade(
            student=first.student.base_model,
            student_sha256=first.student.weights_sha256,
            references=first.references,
            rule=self.routing.rule,
            threshold=self.routing.threshold,
            teacher_share=self.stages[-1].share,
        )

    @property
    def exits(self) -> list[int]:
        """The layers that have a head of their own, before the last."""
        return [stage.layers for stage in self.stages[:-1] if stage.layers]

    def at(self, effort: Effort) -> Self:
        """Return the manifest at an effort. A model with one stage is the same at each.

        An effort that nothing was fitted to has the present calibration, without its thresholds.
        """
        check_choice("effort", effort, get_args(Effort))
        if effort == self.effort or len(self.stages) == 1:
            return self
        others = {**self.efforts, self.effort: self.at_effort()}
        wanted = others.pop(effort, None)
        if wanted is None:
            routing = Routing(rule=self.routing.rule, threshold=0 if effort == "best" else None)
            calibration = self.calibration.model_copy(update={"threshold": None})
            changes = {"routing": routing, "calibration": calibration}
            wanted = self.at_effort().model_copy(update=changes)
        return self.changed(effort=effort, efforts=others, **dict(wanted))

    def at_effort(self) -> AtEffort:
        """Return the fields that hold at the present effort alone."""
        return AtEffort(**{name: getattr(self, name) for name in AtEffort.model_fields})

    @property
    def masking_effort(self) -> Effort:
        """The effort that masks, and that a recall goal holds at. A missed name is a leak."""
        if self.exits or (self.effort == "best" and not self.masking):
            return "best"
        return "balanced"

    def for_masking(self) -> Self:
        return self.at(self.masking_effort)

    def references_of(self, index: int) -> list[Reference]:
        """Return the references of a stage, counted from 0."""
        if index == len(self.stages) - 1:
            return self.references
        return self.stages[index].references

    def graph_files(self) -> list[str]:
        """Name the file of every graph, of all stages and precisions."""
        names: list[str] = []
        for files in self.graphs.values():
            names.extend(files.values())
        return names

    def changed(self, **fields: Any) -> Self:
        """Return a validated copy with some fields replaced."""
        return self.model_validate({**dict(self), **fields})

    def with_student(self, student: Student, references: list[Reference]) -> Self:
        """Return a copy in which a student, which gave these references, answers every row."""
        stages = cascade_stages(self.head, student, references)
        return self.changed(stages=stages, routing=Routing())

    def with_exits(
        self, layers: Sequence[int], references: Sequence[list[Reference]], sha256: str
    ) -> Self:
        """Return a copy that has exits, at which no row stops yet.

        Args:
            layers: The layer of each exit, and then the encoder's last.
            references: Those that each exit gave.
            sha256: The hash of the exits' weights.
        """
        routing = Routing(rule="edges/1" if self.head == "mrc" else "words/1", threshold=0)
        stages = exit_stages(layers, references)
        return self.changed(stages=stages, routing=routing, exits_sha256=sha256)

    def last_stage_alone(self) -> Self:
        """Return a copy that describes the model at effort best, without any earlier stage."""
        return self.at("best").changed(
            stages=single_stage(self.head),
            routing=Routing(),
            effort="balanced",
            efforts={},
            exits_sha256=None,
        )

    def with_routing(self, threshold: float | None, shares: Sequence[float]) -> Self:
        """Return a copy that routes rows by another threshold.

        Args:
            threshold: The doubt from which a row goes on to the next stage, or None for never.
            shares: For each stage, the share of the pieces that were seen to reach it.
        """
        stages = []
        for stage, share in zip(self.stages, shares, strict=True):
            stages.append(stage.model_copy(update={"share": share}))
        routing = Routing(rule=self.routing.rule, threshold=threshold)
        return self.changed(stages=stages, routing=routing)

    def settings(self) -> dict[str, Any]:
        """Return the settings that decide an answer, apart from the weights and the tokenizer."""
        fixed = {"head", "tags", "descriptions", "segmenter", "window", "lowest_confidence"}
        settings = self.hashed_fields({*fixed, *RULES, *FITTED})
        if cascade := self.cascade:
            settings["cascade"] = cascade.settings()
        if self.exits:
            settings["exits"] = self._exit_settings()
        masks = self.for_masking()
        if masks is not self:
            settings["masks_with"] = masks.hashed_fields({"routing", "calibration"})
        return settings

    def _exit_settings(self) -> list[Any]:
        return [self.exits_sha256, self.exits, self.routing.model_dump()]

    def logits_sha256(self) -> str:
        """Hash what decides the logits: the weights, and any student or exits with the routing."""
        if self.exits:
            return digest([self.weights_sha256, self._exit_settings()])
        if cascade := self.cascade:
            return digest([self.weights_sha256, cascade.settings()])
        return self.weights_sha256

    def rules(self) -> dict[str, Any]:
        """Return the settings that RULES names."""
        return {name: getattr(self, name) for name in RULES}

    def model_id(self, precision: str) -> str:
        """Return the 16 hex digits that stand for this model's answers in this precision."""
        return digest([self.weights_sha256, self.settings(), precision])[:16]

    def preset(self) -> Preset:
        """Return the fitted calibration, as a file for another copy of these weights."""
        if "calibration" not in self.data:
            raise InputError("nothing was fitted, so there is no preset to save. Give more data.")
        stored = self.at("balanced")
        fields = {name: getattr(stored, name) for name in ("base_model", "tags", *_PRESET_SETTINGS)}
        return Preset(
            data=self.data["calibration"], weights_sha256=stored.logits_sha256(), **fields
        )

    def with_preset(self, preset: Preset) -> Self:
        """Return a copy with a preset's calibration, or raise InputError if it is another's."""
        if (self.logits_sha256(), self.tags) != (preset.weights_sha256, preset.tags):
            made_for = preset.base_model.name
            if preset.base_model.revision:
                made_for += f"@{preset.base_model.revision}"
            raise InputError(
                f"the preset was fitted to other weights or tags (those of {made_for}), and holds "
                "for no others. Use that model, or fit this one with --data."
            )
        settings = {name: getattr(preset, name) for name in _PRESET_SETTINGS}
        return self.changed(data={**self.data, "calibration": preset.data}, **settings)
