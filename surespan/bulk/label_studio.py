"""The least certain texts, as Label Studio tasks with the model's entities already marked."""

import heapq
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from surespan.bulk.rows import InputRow
from surespan.corpus.corpus import BIASED_SAMPLE
from surespan.formatting import counted
from surespan.io.files import write_text
from surespan.io.json_rows import Number
from surespan.io.text import encodable
from surespan.spans import Entity, Span

logger = logging.getLogger(__name__)


@dataclass(order=True, frozen=True)
class _Doubt:
    # The greater, the more worth a person's time. Of equals, the earlier row is greater.
    rank: tuple[float, int]
    text: str = field(compare=False)
    task: dict[str, Any] = field(compare=False)


class ReviewTasks:
    """Holds the `size` distinct texts whose least confident entity is lowest.

    A text's lowest confidence, unlike the chance of any error in it, does not favour long texts
    for their many easy entities.

    Args:
        path: The file to write.
        size: The most texts to hold.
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

    def __len__(self) -> int:
        return len(self._heap)

    def consider(self, row: InputRow, entities: list[Entity]) -> None:
        """Keep a row with its entities if it is among the least certain so far."""
        self._seen += 1
        if not entities or not isinstance(row.text, str) or row.text in self._texts:
            return
        score = min(entity.confidence for entity in entities)
        rank = (-score, -self._seen)
        if len(self._heap) == self._size:
            if rank < self._heap[0].rank:
                return
            self._texts.remove(heapq.heappop(self._heap).text)
        results = []
        for number, entity in enumerate(entities):
            results.append(region(number, entity.span, entity.text) | {"score": entity.confidence})
        task = {
            "data": _data(row),
            "predictions": [{"model_version": self._model, "score": score, "result": results}],
        }
        heapq.heappush(self._heap, _Doubt(rank, row.text, task))
        self._texts.add(row.text)

    def write(self, labels: Iterable[str]) -> None:
        """Write the tasks, the least certain first, and log the config that shows them."""
        tasks = [doubt.task for doubt in sorted(self._heap, reverse=True)]
        write_tasks(self._path, tasks, labels, sources=[self._source])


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
    data[BIASED_SAMPLE] = "least certain first"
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
