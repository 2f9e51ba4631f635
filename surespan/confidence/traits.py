"""What the rest of the text says about a span: the features that `span/2` adds to `span/1`."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from surespan.confidence.features import Candidate, Traits
from surespan.text.encoder import Sentence

# Signs of mail and chat, which edited prose seldom has.
_INFORMAL = regex.compile(r"[!?@#\p{So}]|http|\.\.|[:;]-?[()]")
_PERSONAL = frozenset(["i", "me", "my", "you", "your", "we", "our", "u", "im"])


class DecodedSentence(NamedTuple):
    """A sentence, its spans, and its head's `familiarity`."""

    sentence: Sentence
    candidates: list[Candidate]
    familiarity: float


def with_traits(text: str, decoded: Sequence[DecodedSentence]) -> Iterator[Candidate]:
    """Yield the candidates of the sentences of one text, each with its traits."""
    labels = Counter((c.text.lower(), c.span.label) for item in decoded for c in item.candidates)
    mentions = Counter(c.text.lower() for item in decoded for c in item.candidates)
    for sentence, candidates, familiarity in decoded:
        starts = [start for start, _ in sentence.words]
        informal = bool(_INFORMAL.search(text, starts[0], sentence.words[-1][1]))
        informal |= not _PERSONAL.isdisjoint(map(str.lower, sentence.spellings))
        for candidate in candidates:
            span, name = candidate.span, candidate.text.lower()
            first, stop = bisect_left(starts, span.start), bisect_left(starts, span.end)
            agreeing = labels[name, span.label]
            traits = Traits(
                familiarity=familiarity,
                informal=informal,
                recased_share=sum(sentence.recased[first:stop]) / (stop - first),
                lower_share=sum(map(str.islower, sentence.spellings[first:stop])) / (stop - first),
                capitals=candidate.text.isupper(),
                log_agreeing=math.log(agreeing),
                disagreeing_share=1 - agreeing / mentions[name],
            )
            yield replace(candidate, traits=traits)
