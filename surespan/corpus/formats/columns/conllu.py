"""Treebanks in CoNLL-U, which keep the entity tag among the features of the last column."""

import re

from surespan.corpus.formats.columns.cells import WordRow
from surespan.tags import parse_tag

WIDTH = 10

_FEATURE = re.compile(r"(?:^|\|)(?:name|NE|NER|ner|NamedEntity)=([^|]+)")
# NameTag numbers its entities, and lists nested ones after the outer: NE=ORG_3-LOC_4.
_NUMBERED = re.compile(r"(?P<outer>(?P<label>[^\W\d_]+)_\d+)(-\w+_\d+)*")
_OPEN = {"S-": "B-", "U-": "B-", "E-": "I-", "L-": "I-"}
_RANGE = re.compile(r"\d+-(?P<last>\d+)")


def with_tags(rows: list[WordRow]) -> list[WordRow]:
    """Replace the last column's features by the entity tag among them, if they hold any."""
    if not any(row.cells and _FEATURE.search(row.cells[-1]) for row in rows):
        return rows
    tagged = []
    entity: str | None = None
    last: str | None = None
    inherited = "O"
    for row in rows:
        if not row.cells:
            tagged.append(row)
            continue
        feature = _FEATURE.search(row.cells[-1])
        tag = feature[1] if feature else "O"
        if joined := _RANGE.fullmatch(row.cells[0]):
            # Stanza tags a contraction's row, such as 2-3, and not the words in it.
            last, inherited = joined["last"], _OPEN.get(tag[:2], tag[:2]) + tag[2:]
        else:
            tag = tag if feature else inherited
            numbered = _NUMBERED.fullmatch(tag)
            if numbered:
                tag = f"{'I' if numbered['outer'] == entity else 'B'}-{numbered['label']}"
            entity = numbered["outer"] if numbered else None
            inherited = "O" if row.cells[0] == last else _continued(inherited)
        tagged.append(row._replace(cells=[*row.cells[:-1], tag]))
    return tagged


def _continued(name: str) -> str:
    tag = parse_tag(name)
    return f"I-{tag.label}" if tag and tag.label else name
