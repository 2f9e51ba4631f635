"""What a model with several stages has anew for each effort."""

from typing import Literal

from pydantic import Field

from surespan.confidence.calibration import Calibration
from surespan.confidence.profile import Profile
from surespan.records import Record

# How many of a model's stages may run: the first, as many as its threshold asks for, or all.
Effort = Literal["fast", "balanced", "best"]
DoubtRule = Literal["doubt/1", "words/1", "edges/1"]


class Routing(Record):
    """A row goes on to the next stage if its doubt reaches the threshold. With None, none does."""

    rule: DoubtRule = "doubt/1"
    threshold: float | None = Field(default=None, ge=0, le=1)


class AtEffort(Record):
    """The manifest's fields of these names, as they are at one effort."""

    routing: Routing
    calibration: Calibration
    near_misses: Calibration | None = None
    profiles: list[Profile] = Field(default_factory=list)
