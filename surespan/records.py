"""The base of everything that is stored as JSON."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable, with no unknown field and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Fingerprint(Record):
    """Identifies a corpus without holding any of it."""

    sha256: str
    examples: int
    entities: int


def digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
