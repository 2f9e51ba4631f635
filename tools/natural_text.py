"""Rewrite a CoNLL file as the text that a server would receive, in the native JSON Lines.

    python tools/natural_text.py test.txt [--documents | --mixed] [--case lower|upper] > test.jsonl

CoNLL puts a space between all words, which gives its word boundaries away. Here punctuation sits
where a writer puts it. With --documents a text is a whole document, one sentence to a line.
With --mixed every second document is, and the others stay sentences.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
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

    text = "".join(character for at, character in enumerate(example.text) if at not in dropped)
    spans = [Span(moved(span.start), moved(span.end), span.label) for span in example.entities]
    return replace(example, text=text, entities=tuple(spans))


def joined(sentences: Iterable[Example]) -> Example:
    text, document = "", None
    spans: list[Span] = []
    for sentence in sentences:
        spans += [Span(len(text) + s.start, len(text) + s.end, s.label) for s in sentence.entities]
        text, document = f"{text}{sentence.text}\n", sentence.document
    return Example(text.removesuffix("\n"), tuple(spans), document)


def natural_text(
    path: str, *, documents: bool = False, mixed: bool = False, case: str | None = None
) -> list[Example]:
    sentences = [as_written(example) for example in read_corpus(path).examples]
    if case:
        change = str.lower if case == "lower" else str.upper
        sentences = [replace(example, text=change(example.text)) for example in sentences]
    examples = []
    for number, (_, group) in enumerate(groupby(sentences, lambda e: e.document)):
        if documents or (mixed and number % 2):
            examples.append(joined(group))
        else:
            examples += group
    return examples


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--documents", action="store_true")
    parser.add_argument("--mixed", action="store_true")
    parser.add_argument("--case", choices=["lower", "upper"], help="for ASCII text only")
    for example in natural_text(**vars(parser.parse_args())):
        print(json.dumps({key: value for key, value in asdict(example).items() if key != "fields"}))
