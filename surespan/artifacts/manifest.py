"""`surespan.json`, the file with which a run or a bundle describes itself."""

import logging
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from surespan.confidence import Calibration
from surespan.confidence.masking import Masking
from surespan.confidence.preset import Preset
from surespan.confidence.profile import Profile
from surespan.errors import InputError
from surespan.heads.base import HeadName
from surespan.heads.mrc import OUTPUTS
from surespan.io.stored import Stored
from surespan.records import BaseCheckpoint, Fingerprint, Record, digest
from surespan.tags import ContextRule, Scheme, model_labels, possible_schemes
from surespan.text.case import CaseRule
from surespan.text.mecab import Segmenter
from surespan.text.sentences import SentenceRule
from surespan.text.windows import WindowShape
from surespan.text.words import WordRule

logger = logging.getLogger(__name__)

MANIFEST = "surespan.json"
TOKENIZER = "tokenizer.json"
# The name of a cascade's second graph.
STUDENT = "student"
Precision = Literal["fp32", "fp16", "int8"]
PRECISIONS: tuple[str, ...] = get_args(Precision)
# The settings that can change without new weights or a new graph.
RULES = ("scheme", "sentence_rule", "word_rule", "case_rule", "context_rule")
# What `calibrate` fits.
FITTED = ("calibration", "near_misses", "masking")
_PRESET_SETTINGS = (*RULES, "window", *FITTED, "profiles")

Kind = Literal["run", "bundle"]
Bound = Literal["at_least", "at_most"]
Unit = Literal["fraction", "logit", "count"]
# A plain name, so that a manifest cannot point outside its folder.
FileName = Annotated[str, Field(pattern=r"^\w[\w.\-]*$")]


class Reference(Record):
    """An input, and the logits `[pieces, tags]` that the original model gave for it."""

    pieces: list[int] = Field(min_length=1)
    logits: list[list[float]]


class Cascade(Record):
    """A student that answers first. The rest of a manifest describes its teacher, or both."""

    student: BaseCheckpoint
    student_sha256: str
    references: list[Reference]
    # A row goes to the teacher if its doubt reaches the threshold. With None, none does.
    rule: Literal["doubt/1"] = "doubt/1"
    threshold: float | None = Field(default=None, ge=0, le=1)
    # Of the pieces in the data that chose the threshold.
    teacher_share: float = 0

    def settings(self) -> dict[str, Any]:
        return self.hashed_fields({"student_sha256", "rule", "threshold"})


class Check(Record):
    """One line of a gate. The value is None where the data gives nothing to measure."""

    value: float | None
    bound: Bound
    limit: float
    # A fraction is shown to people as points out of 100.
    unit: Unit
    passed: bool
    # The 95% interval of a difference between two models.
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, value: float | None, bound: Bound, limit: float, unit: Unit = "fraction") -> Self:
        """Hold a value to its limit. One that is missing, NaN or infinite fails."""
        if value is None or not math.isfinite(value):
            return cls(value=None, bound=bound, limit=limit, unit=unit, passed=False)
        margin = value - limit if bound == "at_least" else limit - value
        # Two figures that are equal on paper can differ in their last bits.
        return cls(value=value, bound=bound, limit=limit, unit=unit, passed=margin >= -1e-12)

    def cells(self) -> list[str]:
        """The value, the limit and the verdict, for a table."""
        value = "-" if self.value is None else self._text(self.value)
        if self.value is not None and self.interval:
            value += f" ({' to '.join(map(self._text, self.interval))})"
        sign = ">=" if self.bound == "at_least" else "<="
        verdict = "ok" if self.passed else "FAILED"
        if self.passed and self.value is None:
            verdict = "no evidence"
        return [value, f"{sign} {self._text(self.limit)}", verdict]

    def failure(self, name: str) -> str:
        value, limit, _ = self.cells()
        return f"{name} is {'not measurable' if self.value is None else value} and must be {limit}"

    def _text(self, number: float) -> str:
        if self.unit == "count":
            return f"{number:,.0f}"
        return f"{100 * number if self.unit == 'fraction' else number:.4g}"


class Parity(Record):
    """How one graph compared with PyTorch, and on what."""

    passed: bool
    provider: str
    entities: int
    thin_evidence: bool
    data: Fingerprint
    checks: dict[str, Check]
    # The largest change in the reference logits, which later loads are held to.
    reference_gap: float | None = None

    def failures(self) -> str:
        return "; ".join(c.failure(name) for name, c in self.checks.items() if not c.passed)


class Epoch(Record):
    epoch: int
    dev_f1: float
    # Before any calibration.
    dev_ece: float | None = None


class Training(Record):
    config: dict[str, Any]
    epochs: list[Epoch]
    best_epoch: int
    inexpressible_entities: int

    @property
    def best(self) -> Epoch:
        return self.epochs[self.best_epoch - 1]


def checksum_of(content: dict[str, Any]) -> str:
    """Of a manifest's values, so that other line ends or indents do not count."""
    return digest({**content, "checksum": None})


def is_edited(content: dict[str, Any]) -> bool:
    return content.get("checksum") not in (None, checksum_of(content))


class Manifest(Stored):
    remedy = "Copy it again from its source, or make it again."
    always_hashed = ("head", "sentence_rule", "calibration")

    format_version: int = 2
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
    cascade: Cascade | None = None
    # One for each corpus that the calibration was fitted on.
    profiles: list[Profile] = Field(default_factory=list)
    # For a bundle that was calibrated again: the calibration that it was exported with.
    refitted_from: Calibration | None = None
    # For one that was also moved to other rules: those that it was exported with.
    upgraded_from: dict[str, str | None] | None = None
    base_model: BaseCheckpoint
    weights_sha256: str
    training: Training | None = None
    # By role: train, dev and calibration, and the texts that a student learnt from.
    data: dict[str, Fingerprint] = Field(default_factory=dict)
    libraries: dict[str, str] = Field(default_factory=dict)
    exporter: str | None = None
    # Precision -> graph name -> file. A graph is named after its head, or is the student.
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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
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
        threshold = self.calibration.threshold
        if threshold and not set(threshold.by_label) <= set(self.labels):
            raise ValueError(f"the thresholds are for other labels than {self.labels}")
        if self.longest_input and self.window.size > self.longest_input:
            raise ValueError(f"the window is over the model's {self.longest_input} pieces")
        if self.kind == "bundle" and "fp32" not in self.graphs:
            raise ValueError("a bundle must list an fp32 graph")
        if unknown := sorted(set(self.graphs) - set(PRECISIONS)):
            raise ValueError(f"precision {unknown[0]!r} is not one of {', '.join(PRECISIONS)}")
        for name in (self.head, STUDENT) if self.cascade else (self.head,):
            if any(name not in graphs for graphs in self.graphs.values()):
                raise ValueError(f"each precision must list a graph named {name!r}")
        for reference in self.references:
            if [len(row) for row in reference.logits] != [len(self.tags)] * len(reference.pieces):
                raise ValueError("the reference logits do not have one value for each tag")
        return self

    @property
    def is_calibrated(self) -> bool:
        """Whether the confidence was fitted to labels, even if the fit left it as it was."""
        return self.calibration.method != "none" or "calibration" in self.data

    def changed(self, **fields: Any) -> Self:
        """A validated copy with some fields replaced."""
        return self.model_validate({**dict(self), **fields})

    def settings(self) -> dict[str, Any]:
        """The settings that decide an answer, apart from the weights and the tokenizer."""
        fixed = {"head", "tags", "descriptions", "segmenter", "window"}
        settings = self.hashed_fields({*fixed, *RULES, *FITTED})
        return settings | {"cascade": self.cascade.settings()} if self.cascade else settings

    def logits_sha256(self) -> str:
        """What decides the logits: the weights, and for a cascade its student and its rule."""
        if self.cascade:
            return digest([self.weights_sha256, self.cascade.settings()])
        return self.weights_sha256

    def rules(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in RULES}

    def model_id(self, precision: str) -> str:
        return digest([self.weights_sha256, self.settings(), precision])[:16]

    def preset(self) -> Preset:
        """The fitted calibration, as a file that gives it to another copy of these weights."""
        if "calibration" not in self.data:
            raise InputError("nothing was fitted, so there is no preset to save. Give more data.")
        fields = {name: getattr(self, name) for name in ("base_model", "tags", *_PRESET_SETTINGS)}
        return Preset(data=self.data["calibration"], weights_sha256=self.logits_sha256(), **fields)

    def with_preset(self, preset: Preset) -> Self:
        if (self.logits_sha256(), self.tags) != (preset.weights_sha256, preset.tags):
            made_for = "@".join(filter(None, [preset.base_model.name, preset.base_model.revision]))
            raise InputError(
                f"the preset was fitted to other weights or tags (those of {made_for}), and holds "
                "for no others. Use that model, or fit this one with --data."
            )
        settings = {name: getattr(preset, name) for name in _PRESET_SETTINGS}
        return self.changed(data={**self.data, "calibration": preset.data}, **settings)
