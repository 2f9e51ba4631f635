"""The bodies of requests and replies. The OpenAPI document is made from them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from surespan.confidence.masking import Masking
from surespan.heads.base import HeadName
from surespan.redaction import Style
from surespan.serving.settings import Limits
from surespan.spans import Offsets, Span
from surespan.tags import Scheme
from surespan.text.mecab import Segmenter

CALIBRATED_HEADER = "X-Surespan-Calibrated"

# One complaint is enough: a list of a million numbers would otherwise cost a million.
Strings = Annotated[list[str], Field(fail_fast=True)]


ModelName = Annotated[
    str | None, Field(description="Its name in `/models`, or else the first is taken.")
]
Calibrated = Annotated[
    bool, Field(description="Present only where it is false: each confidence is then a raw score.")
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class ExtractRequest(Body):
    texts: Strings
    threshold: Annotated[float, Field(ge=0, le=1)] | None = Field(
        default=None, description="The lowest confidence to return, in place of the model's own."
    )
    labels: Strings | None = Field(
        default=None,
        description="The labels to return. A built-in detector runs only if it is named here.",
    )
    offsets: Offsets = Field(default="codepoint", description="The unit of start and end.")
    near_misses: bool = Field(
        default=False, description="Add the likely spans that the best decoding left out."
    )
    model: ModelName = None


class RedactRequest(Body):
    texts: Strings
    labels: Annotated[Strings, Field(min_length=1)] | None = Field(
        default=None,
        description="The model's labels to mask, or else all. Detectors and rules run regardless.",
    )
    keep: Strings | None = Field(
        default=None, description="Labels to leave, whoever finds them. None may be in `labels`."
    )
    style: Style = Field(default="label", description="Write [PER], [REDACTED] or [PER_1].")
    offsets: Offsets = Field(default="codepoint", description="The unit of start and end.")
    model: ModelName = None


class HfParameters(Body):
    aggregation_strategy: Literal["simple", "first", "average", "max"] | None = Field(
        default=None, description="Each gives the same whole entities. `none` is refused."
    )
    ignore_labels: Annotated[Strings, Field(min_length=1)] | None = Field(
        default=None, description="The labels to leave out. `O` is always left out."
    )
    stride: None = Field(default=None, description="Refused: the model's own overlap applies.")

    @field_validator("*", mode="before")
    @classmethod
    def _is_supported(cls, value: object, info: ValidationInfo) -> object:
        if (info.field_name, value) == ("aggregation_strategy", "none"):
            raise ValueError("only whole entities have a confidence, so choose 'simple'")
        if (info.field_name, value) == ("ignore_labels", []):
            raise ValueError("the text between entities is never returned, so give ['O']")
        if info.field_name == "stride" and value is not None:
            raise ValueError("a text of any length is read whole, so leave it out")
        return value


class HfOptions(Body):
    """Options that older clients send. They do nothing: the model is loaded and has no cache."""

    wait_for_model: bool | None = None
    use_cache: bool | None = None


class HfRequest(Body):
    inputs: str | Strings
    parameters: HfParameters | None = None
    options: HfOptions | None = None

    @field_validator("inputs", mode="before")
    @classmethod
    def _is_text(cls, value: object) -> object:
        """Check the type here, as pydantic would complain once for each member of the union."""
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("it must be a string or a list of strings")
        return value

    @property
    def texts(self) -> list[str]:
        return [self.inputs] if isinstance(self.inputs, str) else self.inputs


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


class ExtractReply(BaseModel):
    model: str = Field(
        description="A hash of the weights, calibration and precision.",
        examples=["0123456789abcdef"],
    )
    calibrated: Calibrated = True
    results: list[Answer | Failure] = Field(description="One for each text, in order.")


class MaskedText(BaseModel):
    text: str
    redactions: list[Span] = Field(description="What was masked, in the original's offsets.")


class RedactReply(BaseModel):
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
    parity: dict[str, Any]
    limits: Limits
    masked_labels: list[str] = Field(description="All that `/redact` masks, and `keep` may name.")
    calibrated: Calibrated = True
    masking: Masking | None = Field(default=None, description="Present with a recall goal.")
    rule_labels: list[str] | None = Field(default=None, description="Present with rules.")
    parity_note: str | None = Field(default=None, description="Present if another copy was gated.")
