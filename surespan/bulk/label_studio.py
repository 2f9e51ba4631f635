"""Label Studio tasks with entities already marked, for the texts most worth labelling."""

import heapq
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from surespan.bulk.doubt import by_worth, worth
from surespan.bulk.rows import InputRow
from surespan.corpus.corpus import BIASED_SAMPLE
from surespan.formatting import counted
from surespan.io.files import write_text
from surespan.io.json_rows import Number
from surespan.io.text import encodable
from surespan.spans import Entity, Span

logger = logging.getLogger(__name__)

# To choose a varied set from, so many times the texts that are wanted are held, while their rows
# have no more than this size in all.
_SHORTLIST = 20
_SHORTLIST_SIZE = 2_000_000


@dataclass(order=True, frozen=True)
class _Doubt:
    # The greater, the more worth a person's time. Of equals, the earlier row is greater.
    rank: tuple[float, int]
    text: str = field(compare=False)
    entities: list[Entity] = field(compare=False)
    data: dict[str, Any] = field(compare=False)
    size: int = field(compare=False)


class ReviewTasks:
    """Chooses `size` distinct texts that have many doubtful entities, with different names.

    Args:
        path: The file to write.
        size: The most texts to write.
        model: The model's id, which each task records.
        source: The input. The file is no more open to others than that is.
    """

    def __init__(self, path: Path, size: int, model: str, *, source: Path) -> None:
        self._path = path
        self._size = size
        self._model = model
        self._source = source
        self._heap: list[_Doubt] = []
        self._texts: set[str] = set()
        self._seen = 0
        self._held = 0

    def __len__(self) -> int:
        return min(len(self._heap), self._size)

    def consider(self, row: InputRow, entities: list[Entity]) -> None:
        """Keep a row with its entities if it is among the most doubtful so far."""
        self._seen += 1
        if not entities or not isinstance(row.text, str) or row.text in self._texts:
            return
        rank = (worth(row.text, entities), -self._seen)
        heapq.heappush(self._heap, _Doubt(rank, row.text, entities, _data(row), row.size))
        self._texts.add(row.text)
        self._held += row.size
        while self._is_overfull():
            dropped = heapq.heappop(self._heap)
            self._texts.remove(dropped.text)
            self._held -= dropped.size

    def _is_overfull(self) -> bool:
        if self._held > _SHORTLIST_SIZE:
            return len(self._heap) > self._size
        return len(self._heap) > _SHORTLIST * self._size

    def write(self, labels: Iterable[str]) -> None:
        """Write the tasks, the most useful first, and log the config that shows them."""
        held = sorted(self._heap, reverse=True)
        order = by_worth([(doubt.text, doubt.entities) for doubt in held])
        tasks = [self._task(held[index]) for index in islice(order, self._size)]
        write_tasks(self._path, tasks, labels, sources=[self._source])

    def _task(self, doubt: _Doubt) -> dict[str, Any]:
        results = []
        for number, entity in enumerate(doubt.entities):
            results.append(region(number, entity.span, entity.text) | {"score": entity.confidence})
        score = min(entity.confidence for entity in doubt.entities)
        prediction = {"model_version": self._model, "score": score, "result": results}
        return {"data": doubt.data, "predictions": [prediction]}


def write_tasks(
    path: Path,
    tasks: Sequence[Mapping[str, Any]],
    labels: Iterable[str],
    *,
    sources: Sequence[Path],
    shown: str | None = None,
) -> None:
    """Write Label Studio tasks, and log the config that a project needs to show them.

    Args:
        path, sources: The file, and those that it is no more open than.
        tasks: Each with its `data` and its `predictions`.
        labels: Those that a person may choose from.
        shown: A field of `data` to show above the text.
    """
    written = encodable(json.dumps(tasks, ensure_ascii=False, indent=1))
    write_text(path, written + "\n", sources=sources)
    wrote = "Wrote %s to %s. Their Label Studio project needs:\n%s"
    logger.info(wrote, counted(len(tasks), "task"), path, labeling_config(labels, shown))


def labeling_config(labels: Iterable[str], shown: str | None = None) -> str:
    """Write the config that a Label Studio project needs, with the arguments of `write_tasks`."""
    choices = "".join(f"<Label value={quoteattr(label)}/>" for label in labels)
    header = f'<Header value="${shown}"/>' if shown else ""
    return (
        f'<View>{header}<Labels name="label" toName="text">{choices}</Labels>'
        '<Text name="text" value="$text"/></View>'
    )


def _data(row: InputRow) -> dict[str, Any]:
    """Return a task's data, with the row's strings and integers, so that an id comes back."""
    data: dict[str, Any] = {"text": row.text}
    for name, value in row.kept_fields().items():
        if isinstance(value, str) and value != row.text:
            data.setdefault(name, value)
        elif isinstance(value, Number) and value.encoded_json.removeprefix("-").isdecimal():
            digits = value.encoded_json
            # A browser would round a longer number.
            data.setdefault(name, int(digits) if len(digits) < 16 else digits)
    data.setdefault("place", row.place)
    # In `data`, which every export of Label Studio keeps.
    data[BIASED_SAMPLE] = "most doubtful first"
    return data


def region(number: int, span: Span, text: str) -> dict[str, Any]:
    """Write a span, whose words are `text`, as one of the `result` of a task's prediction."""
    return {
        "id": f"entity{number}",
        "from_name": "label",
        "to_name": "text",
        "type": "labels",
        "value": {"start": span.start, "end": span.end, "text": text, "labels": [span.label]},
    }
