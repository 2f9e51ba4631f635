"""Sentences that a language model wrote and labelled, in the .txt files here.

A line is a text, in which `{PER:...}` marks an entity and `¶` a line end. A file's name starts
with its language.
"""

import re
from pathlib import Path

from recipes.builtin.everyday.grammar import LABELS
from recipes.builtin.everyday.names import has_a_test_name
from surespan import Example, Span

_ENTITY = re.compile(rf"\{{({'|'.join(LABELS)}):([^{{}}]+)\}}")


def read_line(line: str) -> Example:
    """Return a line's text without the marks, and the spans that they stood for."""
    text, *parts = _ENTITY.split(line.replace("¶", "\n"))
    spans = []
    for label, name, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        spans.append(Span(len(text), len(text) + len(name), label))
        text += name + after
    return Example(text, tuple(spans))


def written_texts() -> dict[str, list[Example]]:
    """Return each language's examples. None has a name that the tests of `default` use."""
    by_language: dict[str, list[Example]] = {}
    for path in sorted(Path(__file__).parent.glob("*.txt")):
        examples = by_language.setdefault(path.stem.partition("-")[0], [])
        for example in map(read_line, path.read_text(encoding="utf-8").splitlines()):
            if not has_a_test_name(example.text):
                examples.append(example)
    return by_language
