"""Mention replacement (Dai and Adel, 2020), on character spans."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from surespan.spans import Example, Span

logger = logging.getLogger(__name__)


def replace_mentions(
    examples: Sequence[Example], *, rate: float, size: float, seed: int
) -> list[Example]:
    """The examples, then enough new ones to make `size` times as many.

    A new example is an original in which each mention, with probability `rate`, has become
    another mention of its label. At least one always has, so none is a plain copy.
    """
    mentions: dict[str, dict[str, None]] = {}
    for example in examples:
        for span in example.entities:
            mentions.setdefault(span.label, {})[example.text[span.start : span.end]] = None
    pools = {label: list(found) for label, found in mentions.items() if len(found) > 1}
    sources = [
        example
        for example in examples
        if any(span.label in pools for span in example.entities)
        and all(left.end <= right.start for left, right in pairwise(sorted(example.entities)))
    ]
    wanted = round(len(examples) * (size - 1))
    if wanted and not sources:
        logger.warning("Mention replacement adds nothing: no label has two mentions to exchange.")
        return list(examples)

    rng = random.Random(seed)
    rng.shuffle(sources)
    new = [_variant(sources[i % len(sources)], pools, rate, rng) for i in range(wanted)]
    return [*examples, *new]


def _variant(
    example: Example, pools: dict[str, list[str]], rate: float, rng: random.Random
) -> Example:
    replaceable = [span for span in example.entities if span.label in pools]
    chosen = {span for span in replaceable if rng.random() < rate} or {rng.choice(replaceable)}
    text, copied_until = "", 0
    spans = []
    for span in sorted(example.entities):
        mention = original = example.text[span.start : span.end]
        while span in chosen and mention == original:
            mention = rng.choice(pools[span.label])
        text += example.text[copied_until : span.start]
        spans.append(Span(len(text), len(text) + len(mention), span.label))
        text += mention
        copied_until = span.end
    return replace(example, text=text + example.text[copied_until:], entities=tuple(spans))
