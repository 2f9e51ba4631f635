"""seqeval's strict figures, which judge a tag for each of the corpus's own words."""

from bisect import bisect_left
from collections.abc import Sequence

from surespan.corpus import Corpus
from surespan.spans import Entity, Span


def seqeval_scores(
    corpus: Corpus, predicted: Sequence[Sequence[Entity]]
) -> dict[str, float] | None:
    """Return micro precision, recall and F1, or None unless the corpus came as words and tags."""
    if not corpus.labels or not all(text in corpus.file_words for text in corpus.texts):
        return None
    # The [eval] extra brings seqeval, which takes a second to import scikit-learn.
    from seqeval.metrics.v1 import precision_recall_fscore_support
    from seqeval.scheme import IOB2

    gold_tags, predicted_tags = [], []
    for example, entities in zip(corpus.examples, predicted, strict=True):
        starts = [start for start, _ in corpus.file_words[example.text]]
        gold_tags.append(word_tags(starts, example.entities))
        predicted_tags.append(word_tags(starts, [entity.span for entity in entities]))
    precision, recall, f1, _ = precision_recall_fscore_support(
        gold_tags, predicted_tags, average="micro", scheme=IOB2, zero_division=0
    )
    return {"precision": float(precision), "recall": float(recall), "f1": float(f1)}


def word_tags(starts: Sequence[int], spans: Sequence[Span]) -> list[str]:
    """Tag each word by the span over its first character. Of nested spans, the outer wins."""
    tags = ["O"] * len(starts)
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        first = bisect_left(starts, span.start)
        stop = bisect_left(starts, span.end)
        if first < stop and tags[first] == "O":
            tags[first:stop] = [f"I-{span.label}"] * (stop - first)
            tags[first] = f"B-{span.label}"
    return tags
