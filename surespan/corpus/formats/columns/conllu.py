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
    numbered_entity: str | None = None
    # Stanza tags a contraction's row, such as 2-3, and not the words in it.
    contraction_end: str | None = None
    inherited = "O"
    for row in rows:
        if not row.cells:
            tagged.append(row)
            continue
        feature = _FEATURE.search(row.cells[-1])
        tag = feature[1] if feature else "O"
        if contraction := _RANGE.fullmatch(row.cells[0]):
            contraction_end = contraction["last"]
            inherited = _OPEN.get(tag[:2], tag[:2]) + tag[2:]
        else:
            if not feature:
                tag = inherited
            tag, numbered_entity = _without_number(tag, numbered_entity)
            inherited = _continued(inherited)
            if row.cells[0] == contraction_end:
                inherited = "O"
        tagged.append(row._replace(cells=[*row.cells[:-1], tag]))
    return tagged


def _without_number(tag: str, previous_entity: str | None) -> tuple[str, str | None]:
    """Turn NameTag's ORG_3 into B-ORG or I-ORG. Return the tag, and the entity if it is one."""
    numbered = _NUMBERED.fullmatch(tag)
    if not numbered:
        return tag, None
    role = "I" if numbered["outer"] == previous_entity else "B"
    return f"{role}-{numbered['label']}", numbered["outer"]


def _continued(name: str) -> str:
    tag = parse_tag(name)
    if tag and tag.label:
        return f"I-{tag.label}"
    return name
