"""The bodies of requests and replies."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictStr

Offsets = Literal["codepoint", "utf16", "utf8"]


class ExtractRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    texts: list[StrictStr] = Field(examples=[["Maria Keller joined Siemens in Munich."]])
    threshold: Annotated[float, Field(ge=0, le=1, strict=True, allow_inf_nan=False)] | None = Field(
        default=None, description="The lowest confidence to return, in place of the model's own."
    )
    labels: list[StrictStr] | None = Field(default=None, description="The labels to return.")
    offsets: Offsets = Field(default="codepoint", description="The unit of start and end.")


class Problem(BaseModel):
    code: str
    message: str


class Failure(BaseModel):
    """Why a request, or one of its texts, has no answer."""

    error: Problem


class FoundEntity(BaseModel):
    text: str
    label: str
    start: int
    end: int
    confidence: float


class Answer(BaseModel):
    entities: list[FoundEntity]


class ExtractReply(BaseModel):
    model: str
    results: list[Answer | Failure]
