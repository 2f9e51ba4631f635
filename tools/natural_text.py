"""Rewrite a CoNLL file as the text that a server would receive, in the native JSON Lines.

    python tools/natural_text.py test.txt [--documents] > test.jsonl

CoNLL puts a space between all words, which gives its word boundaries away. Here punctuation sits
where a writer puts it. With --documents a text is a whole document, one sentence to a line.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import groupby

from surespan import Example, Span
from surespan.corpus import read_corpus

NO_SPACE_BEFORE = {*",.;:?!%)]'", "'s", "'S", "n't", "'re", "'ve", "'ll", "'d", "'m"}
NO_SPACE_AFTER = set("([$")


def needless_spaces(text: str) -> Iterator[int]:
    position = quotes = 0
    for word in text.split(" "):
        quotes += word == '"'
        opens, closes = (word == '"' and quotes % 2 == parity for parity in (1, 0))
        if position and (word in NO_SPACE_BEFORE or closes):
            yield position - 1
        position += len(word) + 1
        if word in NO_SPACE_AFTER or opens:
            yield position - 1


def as_written(example: Example) -> Example:
    dropped = set(needless_spaces(example.text))

    def moved(offset: int) -> int:
        return offset - sum(space < offset for space in dropped)

    return Example(
        "".join(character for at, character in enumerate(example.text) if at not in dropped),
        tuple(Span(moved(span.start), moved(span.end), span.label) for span in example.entities),
        example.document,
    )


def joined(sentences: Iterable[Example]) -> Example:
    text, document = "", None
    spans: list[Span] = []
    for sentence in sentences:
        spans += [Span(len(text) + s.start, len(text) + s.end, s.label) for s in sentence.entities]
        text, document = f"{text}{sentence.text}\n", sentence.document
    return Example(text.removesuffix("\n"), tuple(spans), document)


def natural_text(path: str, *, documents: bool = False) -> list[Example]:
    examples = [as_written(example) for example in read_corpus(path).examples]
    if documents:
        return [joined(group) for _, group in groupby(examples, lambda e: e.document)]
    return examples


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--documents", action="store_true")
    arguments = parser.parse_args()
    for example in natural_text(arguments.file, documents=arguments.documents):
        print(json.dumps({key: value for key, value in asdict(example).items() if key != "fields"}))
