"""Examples written with brackets, and a model-labelled corpus in which entities nest."""

import re

from surespan import Example, Span


def marked(source):
    """ "[ORG Bank of [LOC Kenya]]" as an Example."""
    text, opened, spans = "", [], []
    for part in re.split(r"(\[\w+ |\])", source):
        if part.startswith("["):
            opened.append((len(text), part[1:-1]))
        elif part == "]":
            start, label = opened.pop()
            spans.append(Span(start, len(text), label))
        else:
            text += part
    return Example(text, tuple(sorted(spans)))


NESTED = [
    marked(source)
    for source in (
        "She joined the [ORG Bank of [LOC Kenya]] in May.",
        "The [ORG University of [LOC Oslo]] hired [PER Maria Keller].",
        "[PER Tomas] flew from [LOC Oslo] to [LOC New York].",
        "He left the [ORG [PER Maria Keller] Fund] last year.",
        "The [ORG [ORG University of [LOC Lima]] Press] printed it.",
        "We met in [LOC Lima] [LOC Peru] today.",
        "They work at [ORG [LOC New York] Water].",
        "Nothing happened on Monday.",
    )
]
JAPANESE = [
    marked(source)
    for source in (
        "[PER 山田太郎]は[LOC 京都]の大学にいる。",
        "[LOC 東京都]に行く。",
        "[PER 山田]は[LOC 東京]の大学に行く。",
        "[PER 太郎]は[ORG 京都大学]にいる。",
        "[ORG 東京大学]の[PER 山田]は[LOC 京都]に行く。",
    )
]


def mentions(example):
    return [(example.text[span.start : span.end], span.label) for span in example.entities]


def frame(example):
    """The text around the outermost entities, and their labels."""
    parts, reached = [], 0
    for span in sorted(example.entities, key=lambda span: (span.start, -span.end)):
        if span.start >= reached:
            parts += [example.text[reached : span.start], span.label]
            reached = span.end
    return [*parts, example.text[reached:]]
