"""The task of `predict`: each row with its entities."""

from surespan.bulk.label_studio import ReviewTasks
from surespan.bulk.rows import (
    ADDED,
    ADDED_IF_UNCALIBRATED,
    Answer,
    BulkInput,
    InputRow,
    Layout,
    OutputRow,
)
from surespan.extractor import Extractor
from surespan.io.rows import RowError
from surespan.selection import Selector


class Predicting:
    """The `Task` that adds `entities` to each row.

    Args:
        extractor: The model.
        select: Applies the threshold, the rules and the labels.
        text_field: The field that holds the text.
        review: Collects the most doubtful texts, if they were asked for.
    """

    def __init__(
        self, extractor: Extractor, select: Selector, text_field: str, review: ReviewTasks | None
    ) -> None:
        self._extractor = extractor
        self._select = select
        self.review = review
        self.query = select.query
        entity_fields = Layout.item
        if select.query.near_misses:
            entity_fields += ("near_miss",)
        if select.rules:
            entity_fields += ("source",)
        added = ADDED if extractor.manifest.is_calibrated else ADDED_IF_UNCALIBRATED
        self.layout = Layout(added, entity_fields, (text_field,))

    def prepared(self, source: BulkInput) -> BulkInput:
        return source

    def output(self, row: InputRow, answer: Answer) -> OutputRow:
        if isinstance(answer, RowError):
            return OutputRow(row, answer, self._extractor.model_id)
        entities = self._select(str(row.text), answer)
        if self.review is not None:
            decoded = (entity for entity in answer if not entity.near_miss)
            self.review.consider(row, self._extractor.select(decoded, 0, self._select.labels))
        items = [entity.as_dict(with_source=bool(self._select.rules)) for entity in entities]
        return OutputRow(row, items, self._extractor.model_id)

    def close(self) -> None:
        if self.review is not None:
            self.review.write(sorted(self._select.labels or self._extractor.labels))
