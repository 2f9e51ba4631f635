"""The types of the API methods' arguments and replies, which the OpenAPI document shows."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, field_validator

from surespan.confidence.efforts import Effort
from surespan.confidence.masking import Masking
from surespan.heads.base import HeadName
from surespan.redaction import Style
from surespan.serving.http.bodies import STRICT, JsonBody
from surespan.serving.settings import Limits
from surespan.spans import Offsets, Span
from surespan.tags import Scheme
from surespan.text.mecab import Segmenter

CALIBRATED_HEADER = "X-Surespan-Calibrated"

# One complaint is enough: a list of a million numbers would otherwise cost a million.
Strings = Annotated[list[str], Field(fail_fast=True)]
Threshold = Annotated[
    Annotated[float, Field(ge=0, le=1)] | None,
    Field(description="The lowest confidence to return, in place of the model's own."),
]
LabelsToReturn = Annotated[
    Strings | None,
    Field(description="The labels to return. A built-in detector runs only if it is named here."),
]
LabelsToMask = Annotated[
    Annotated[Strings, Field(min_length=1)] | None,
    Field(description="The model's labels to mask, or else all. Detectors and rules always run."),
]
LabelsToKeep = Annotated[
    Strings | None,
    Field(description="Labels to leave, whoever finds them. None may be in `labels`."),
]
OffsetUnit = Annotated[Offsets, Field(description="The unit of start and end.")]
NearMisses = Annotated[
    bool, Field(description="Add the likely spans that the best decoding left out.")
]
MaskStyle = Annotated[Style, Field(description="Write [PER], [REDACTED] or [PER_1].")]
ModelName = Annotated[
    str | None, Field(description="Its name in `/models`, or else the first is taken.")
]
Calibrated = Annotated[
    bool, Field(description="Present only where it is false: each confidence is then a raw score.")
]


def _text_or_texts(value: object) -> object:
    """Check the type here, as pydantic would complain once for each member of the union."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(text, str) for text in value):
        return value
    raise ValueError("it must be a string or a list of strings")


HfInputs = Annotated[str | Strings, BeforeValidator(_text_or_texts)]


class HfParameters(BaseModel):
    model_config = STRICT

    aggregation_strategy: Literal["simple", "first", "average", "max"] | None = Field(
        default=None, description="Each gives the same whole entities. `none` is refused."
    )
    ignore_labels: Annotated[Strings, Field(min_length=1)] | None = Field(
        default=None, description="The labels to leave out. `O` is always left out."
    )
    stride: None = Field(default=None, description="Refused: the model's own overlap applies.")

    @field_validator("aggregation_strategy", mode="before")
    @classmethod
    def _has_whole_entities(cls, value: object) -> object:
        if value == "none":
            raise ValueError("only whole entities have a confidence, so choose 'simple'")
        return value

    @field_validator("ignore_labels", mode="before")
    @classmethod
    def _ignores_plain_text(cls, value: object) -> object:
        if value == []:
            raise ValueError("the text between entities is never returned, so give ['O']")
        return value

    @field_validator("stride", mode="before")
    @classmethod
    def _has_no_stride(cls, value: object) -> object:
        if value is not None:
            raise ValueError("a text of any length is read whole, so leave it out")
        return value


class HfOptions(BaseModel):
    """Options that older clients send. They do nothing: the model is loaded and has no cache."""

    model_config = STRICT

    wait_for_model: bool | None = None
    use_cache: bool | None = None


# The names of these classes are released, as those of the OpenAPI document's components.
class Problem(BaseModel):
    code: str
    message: str


class Failure(BaseModel):
    """Why a request, or one of its texts, has no answer."""

    error: Problem


class FoundEntity(BaseModel):
    """An entity, with the probability that its label and both boundaries are right."""

    text: str
    label: str
    start: int = Field(ge=0)
    end: int = Field(gt=0, description="Excluded.")
    confidence: float | None = Field(ge=0, le=1, description="Null only for a rule's match.")
    near_miss: bool = Field(default=False, description="Present only where it is true.")
    source: Literal["model", "rule"] = Field(
        default="model", description="Present only with rules, or with a detector in `labels`."
    )


class Answer(BaseModel):
    entities: list[FoundEntity]


class ExtractReply(JsonBody):
    model: str = Field(
        description="A hash of the weights, calibration and precision.",
        examples=["0123456789abcdef"],
    )
    calibrated: Calibrated = True
    results: list[Answer | Failure] = Field(description="One for each text, in order.")


class MaskedText(BaseModel):
    text: str
    redactions: list[Span] = Field(description="What was masked, in the original's offsets.")


class RedactReply(JsonBody):
    model: str
    calibrated: Calibrated = True
    results: list[MaskedText | Failure] = Field(description="One for each text, in order.")


class HfEntity(BaseModel):
    entity_group: str
    score: float | None = Field(ge=0, le=1, description="The confidence; null for a rule's match.")
    word: str
    start: int = Field(ge=0, description="In code points.")
    end: int = Field(gt=0)


class ModelReply(BaseModel):
    """The model that runs. The fields from `labels` to `parity` are those of its manifest."""

    model: str
    provider: str
    precision: str
    effort: Effort | None = Field(default=None, description="Present with exits or a student.")
    piece_budget: int = Field(description="The most padded pieces in one batch.")
    labels: list[str]
    head: HeadName = Field(description="The entities of an `mrc` head may nest or overlap.")
    scheme: Scheme | None = Field(description="The tag scheme of a tagger.")
    descriptions: dict[str, str] = Field(description="What an `mrc` head is asked, by label.")
    sentence_rule: str
    word_rule: str
    case_rule: str | None = Field(description="How the case of words is restored, if it is.")
    context_rule: str | None = Field(description="How other mentions weigh in, if they do.")
    segmenter: Segmenter | None = Field(description="For a tokenizer that needs MeCab.")
    window: dict[str, int]
    base_model: dict[str, str | None]
    calibration: dict[str, Any]
    lowest_confidence: dict[str, float] = Field(description="The default threshold, by label.")
    parity: dict[str, Any]
    limits: Limits
    masked_labels: list[str] = Field(description="All that `/redact` masks, and `keep` may name.")
    calibrated: Calibrated = True
    masking: Masking | None = Field(default=None, description="Present with a recall goal.")
    rule_labels: list[str] | None = Field(default=None, description="Present with rules.")
    parity_note: str | None = Field(default=None, description="Present if another copy was gated.")
