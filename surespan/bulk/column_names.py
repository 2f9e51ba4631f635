"""Masking the name of a column, which in a pivoted table or a keyed object is data."""

from collections.abc import Iterable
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
        self._extractor = extractor
        self._redactor = redactor
        self._kept = kept
        self._masked = lru_cache(maxsize=_REMEMBERED)(self._mask)
        self._renamed: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        """Return the name in the output. The model is not asked about a single word."""
        if name not in self._renamed and name not in _OURS and not self._kept.has(name):
            masked = self._masked(name, len(name.split()) > 1)
            if masked.redactions:
                self._renamed[name] = f"{masked.text} {len(self._renamed) + 1}"
        return self._renamed.get(name, name)

    def is_header(self, cells: Iterable[str]) -> bool:
        """Tell a header from a first row of data, in which a single word may be a name."""
        for cell in cells:
            is_number = bool(cell.strip()) and not any(map(str.isalpha, cell))
            if is_number or self._masked(cell, True).redactions:
                return False
        return True

    def _mask(self, name: str, asks_model: bool) -> Redacted:
        found: list[Entity] = []
        if asks_model:
            [found] = self._extractor.find([name])
        confident = [entity for entity in found if entity.confidence >= _CONFIDENCE]
        return self._redactor(name, confident)
