"""The base of everything that is stored as JSON."""

import hashlib
import json
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A model that is immutable, with no unknown field and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # The optional fields that format version 1 hashed even at their defaults. Never add to one.
    always_hashed: ClassVar[tuple[str, ...]] = ()

    def hashed_fields(self, include: set[str] | None = None) -> dict[str, Any]:
        """Return the fields to hash for an id, without those that are at their defaults.

        So a new optional field changes no stored id. Its default must mean "as before".

        Args:
            include: The only fields to consider. None is all.
        """
        hashed = self.model_dump(include=include)
        for name in list(hashed):
            value = getattr(self, name)
            default = type(self).model_fields[name].get_default(call_default_factory=True)
            if value == default and name not in self.always_hashed:
                del hashed[name]
            elif isinstance(value, Record):
                hashed[name] = value.hashed_fields()
        return hashed


class Fingerprint(Record):
    """Identifies a corpus without holding any of it."""

    sha256: str
    examples: int
    entities: int


class BaseCheckpoint(Record):
    """What a model was trained or calibrated from. A local folder has no revision."""

    name: str
    revision: str | None = None


def digest(value: object) -> str:
    """Return the SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
