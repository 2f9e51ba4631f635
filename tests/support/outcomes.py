"""Made-up predictions whose truth is known, and a count of the work behind real ones."""

import numpy as np

from surespan import Span
from surespan.calibration.sample import Sample
from surespan.confidence import Candidate, log_softmax
from surespan.confidence.features import SURFACE_FEATURES
from surespan.eval.metrics import Outcomes


def count_rows(backend, monkeypatch):
    """Return a list that gets the number of rows in each batch that the backend runs from now."""
    [stage] = backend.stages
    forward, sizes = stage.forward, []

    def counting(pieces, *arguments, **options):
        sizes.append(len(pieces))
        return forward(pieces, *arguments, **options)

    monkeypatch.setattr(stage, "forward", counting)
    return sizes


def outcomes_with(confidence, correct):
    """One prediction and one gold span in each example."""
    example, label = np.arange(len(correct)), np.full(len(correct), "X")
    return Outcomes(example, label, np.asarray(confidence), np.asarray(correct), example, label)


def sample_with(size, *, seed, temperature=1.0, lower_case_penalty=0.0):
    """One-word spans, and each one's true chance of being right.

    The model is too sure by `temperature`, and by `lower_case_penalty` log odds on half of them.
    """
    rng = np.random.default_rng(seed)
    logits = np.column_stack([np.zeros(size), rng.uniform(0, 5, size)]).astype(np.float32)
    lower = rng.random(size) < 0.5
    shifted = logits / temperature - np.outer(lower, [0, lower_case_penalty])
    chance = np.exp(log_softmax(shifted)[:, 1])
    correct = rng.random(size) < chance
    candidates = [
        Candidate(
            span=Span(0, 1, "X"),
            text="x",
            logits=row[None],
            tags=np.array([1]),
            inside=np.array([True]),
            outside=0,
            surface=tuple(float(name == "starts_lower" and flag) for name in SURFACE_FEATURES),
        )
        for row, flag in zip(logits, lower, strict=True)
    ]
    document = np.arange(size) // 10
    words, copies = (logits, correct.astype(int), document), np.zeros(size, dtype=bool)
    return Sample(candidates, correct, document, *words, np.ones(size), copies), chance
