"""A row with its answer, as every output format holds it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from surespan.bulk.answers import Answer
from surespan.bulk.rows import Fields, Problem, Row, Value, as_json

ADDED = ("entities", "model", "error")

_MODEL_ID = re.compile(r"[0-9a-f]{16}")


@dataclass(frozen=True, slots=True)
class Result:
    row: Row
    answer: Answer
    model: str

    def added(self) -> dict[str, Any]:
        """A bad row's `entities` is null, so that it cannot pass for a text that has none."""
        if not isinstance(self.answer, Problem):
            return {"entities": list(map(asdict, self.answer)), "model": self.model}
        code, message, raw = self.answer
        error = {"code": code, "message": f"{self.row.place}: {message}"}
        return {
            "entities": None,
            "model": self.model,
            "error": error if raw is None else {**error, "raw": raw},
        }

    def fields(self) -> Fields:
        return kept_fields(self.row.fields) | {k: as_json(v) for k, v in self.added().items()}


# By chunk.
Results = Iterable[list[Result]]


def kept_fields(fields: Fields) -> dict[str, Value]:
    model = fields.get("model")
    ours = isinstance(model, str) and bool(_MODEL_ID.fullmatch(model))
    return {new: fields[old] for old, new in kept_names(fields, model_is_ours=ours).items()}


def kept_names(names: Collection[str], *, model_is_ours: bool) -> dict[str, str]:
    """Each input field's name in the output.

    `entities` is replaced, and so is all that an earlier `predict` added. Any other `model` or
    `error` is the user's own, and moves aside.
    """
    replaced = ADDED if model_is_ours and "entities" in names else ("entities",)
    kept = {name: name for name in names if name not in replaced}
    for name in ADDED:
        while name in kept and kept[name] in names:
            kept[name] = f"input_{kept[name]}"
    return kept
