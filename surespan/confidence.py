"""From logits to the probability that a span is right."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

Method = Literal["none", "temperature"]


class Calibration(BaseModel):
    """The fitted numbers behind a confidence."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: Method = "none"
    # The score that the numbers apply to: the product of the span's tag probabilities.
    features: Literal["product/1"] = "product/1"
    temperature: float = Field(default=1.0, gt=0)

    def confidence(self, logits: NDArray[np.float32], tags: NDArray[np.intp]) -> float:
        """Score one span, from its logits `[words, tags]` and its decoded tags `[words]`."""
        chosen = log_softmax(logits, self.temperature)[np.arange(len(tags)), tags]
        return float(np.exp(chosen.sum()))


def log_softmax(logits: NDArray[np.float32], temperature: float = 1.0) -> NDArray[np.float64]:
    """Log probabilities over the last axis."""
    scaled = logits.astype(np.float64) / temperature
    scaled -= scaled.max(axis=-1, keepdims=True)
    scaled -= np.log(np.exp(scaled).sum(axis=-1, keepdims=True))
    return scaled
