"""Masking the name of a column, which in a pivoted table or a keyed object is data."""

from functools import lru_cache

from surespan.bulk.fields import KeptFields
from surespan.extractor import Extractor
from surespan.redaction.redactor import Redactor
from surespan.redaction.styles import Redacted
from surespan.spans import Entity

# The readers give these names themselves.
_OURS = ("text", "line", "file")
_REMEMBERED = 4096
# A heading is far shorter than a sentence, and a doubt about it means little.
_CONFIDENCE = 0.5


class ColumnNames:
    """Gives each column one name throughout an output. No two columns get the same."""

    def __init__(self, extractor: Extractor, redactor: Redactor, kept: KeptFields) -> None:
        self._extractor, self._redactor, self._kept = extractor, redactor, kept
        self._masked = lru_cache(maxsize=_REMEMBERED)(self._mask)
        self._renamed: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        """Return the name in the output. The model is not asked about a single word."""
        if name not in self._renamed and name not in _OURS and not self._kept.has(name):
            masked = self._masked(name, len(name.split()) > 1)
            if masked.redactions:
                self._renamed[name] = f"{masked.text} {len(self._renamed) + 1}"
        return self._renamed.get(name, name)

    def is_heading(self, cell: str) -> bool:
        """Tell a header's cell from one of a first row, in which a single word may be a name."""
        is_number = bool(cell.strip()) and not any(map(str.isalpha, cell))
        return not (is_number or self._masked(cell, True).redactions)

    def _mask(self, name: str, asks_model: bool) -> Redacted:
        found: list[Entity] = []
        if asks_model:
            [found] = self._extractor.find([name])
        return self._redactor(name, [e for e in found if e.confidence >= _CONFIDENCE])
