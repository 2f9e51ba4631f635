"""OntoNotes as CoNLL-2012 has it, where a column brackets each entity: (PERSON*, *, *)."""

import re
from collections.abc import Iterator, Sequence

from surespan.corpus.formats.tagged import TaggedSentence, tagged_examples
from surespan.corpus.source import Located, Source
from surespan.io.text import Line
from surespan.tags import parse_tag

_BRACKETS = re.compile(r"\((?P<label>[\w\-]+)(?:\*|\*?\))|\*\)?")
# Where the full files have the word and the entities. Narrower ones have the entities last.
_WORD, _ENTITIES = 3, 10
_SAMPLE = 3_000


def is_ontonotes(lines: Sequence[Line]) -> bool:
    rows = bracketed = tagged = 0
    has_entity = False
    for _, line in lines[:_SAMPLE]:
        cells = _cells(line)
        if len(cells) < 2:
            continue
        rows += 1
        brackets = _brackets(cells)
        if _BRACKETS.fullmatch(brackets):
            bracketed += 1
            has_entity = has_entity or brackets != "*"
        # Other files have such a column beside their tags, for a verb's arguments or for nothing.
        if any(map(parse_tag, cells[1:])):
            tagged += 1
    return has_entity and bracketed > 0.9 * rows and tagged < 0.5 * rows


def ontonotes_examples(lines: Sequence[Line], source: Source) -> Iterator[Located]:
    source.allow_only(["encoding", "join"], "OntoNotes")
    rows = [(number, _cells(line)) for number, line in lines]
    first_number, first_cells = rows[0]
    if first_cells and not set("(*)") & set(_brackets(first_cells)):
        source.note(first_number, "took this line for a header")
        del rows[0]
    column = _word_column([cells for _, cells in rows if cells])
    rows.append((len(lines), []))
    sentences = []
    sentence = TaggedSentence()
    open_label = None
    for number, cells in rows:
        if cells:
            open_label = _add_word(sentence, number, cells, column, open_label, source)
        elif open_label:
            raise source.error(number, f"the sentence ends inside ({open_label}*. Close it by *).")
        elif sentence.words:
            sentences.append(sentence)
            sentence = TaggedSentence()
    return tagged_examples(sentences, source)


def _add_word(
    sentence: TaggedSentence,
    number: int,
    cells: list[str],
    column: int,
    open_label: str | None,
    source: Source,
) -> str | None:
    """Add a row's word and tag, and return the label of the entity that stays open after it."""
    if len(cells) < column + 2:
        raise source.error(number, "a column is missing. Give the word and its brackets.")
    word = cells[column]
    brackets = _brackets(cells)
    match = _BRACKETS.fullmatch(brackets)
    if not match or (match["label"] and open_label) or (brackets == "*)" and not open_label):
        problem = f"{brackets[:40]!r} does not continue the entities before it"
        raise source.error(number, f"{problem}. Write (PERSON), or (PERSON*, * and *).")
    if word == "[WORD]":
        raise source.error(number, "this skeleton has no words. Give the *_conll file.")
    # In speech, a slash keeps a mark from being read as part of the word before it.
    if word in ("/.", "/?", "/-"):
        word = word[1:]
    tag = "O"
    if match["label"]:
        open_label = match["label"]
        tag = f"B-{open_label}"
    elif open_label:
        tag = f"I-{open_label}"
    if column > 1:
        sentence.document = cells[0]
    sentence.words.append(word)
    sentence.tags.append(tag)
    sentence.places.append(number)
    return None if brackets.endswith(")") else open_label


def _cells(line: str) -> list[str]:
    if line.startswith(("#begin", "#end")):
        return []
    return line.split()


def _brackets(cells: list[str]) -> str:
    return cells[min(_ENTITIES, len(cells) - 1)]


def _word_column(rows: Sequence[list[str]]) -> int:
    """Return the column after the words' numbers, or the first if there are none."""
    for column in range(_WORD, 0, -1):
        numbered = 0
        for row in rows:
            if len(row) > column + 1 and row[column - 1].isdecimal():
                numbered += 1
        if numbered > 0.9 * len(rows):
            return column
    return 0
