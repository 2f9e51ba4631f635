"""Whether a trained model is of use, and what to label next, in plain words."""

import logging

from surespan.backends.base import Device
from surespan.corpus import Corpus
from surespan.eval.agreement import span_agreement
from surespan.eval.evaluate import outcomes_of
from surespan.eval.metrics import Outcomes
from surespan.eval.sampling import FEWEST_DOCUMENTS, bootstrap_intervals
from surespan.extractor import Extractor, ScoredText
from surespan.formatting import printable
from surespan.spans import Entity
from surespan.training.start import Start

logger = logging.getLogger(__name__)

# Dev F1, of a model or of one label.
_USABLE = 0.8
_DRAFT = 0.5
# A label with fewer entities in the dev set is not judged.
_FEWEST_TO_JUDGE = 5
# One with fewer than this in the training set needs more all the same.
_FEWEST_TO_LEARN = 30
# More examples of a label that has this many are seldom the remedy.
_PLENTY = 1_000


def log_assessment(outcomes: Outcomes, train: Corpus, dev: Corpus) -> None:
    """Log whether a model is usable, and which labels need more examples.

    Args:
        outcomes: The model's hits and misses on `dev`.
        train, dev: The corpora that it was trained with.
    """
    if set(dev.texts) <= set(train.texts):
        logger.warning("Whether the model is usable is unknown: it was trained on the dev set.")
        return

    scores = outcomes.scores()
    f1 = scores.f1 or 0.0
    documents = dev.document_numbers()
    measured = f"dev F1 is {100 * f1:.0f} over {scores.gold} entities"
    # Two standard errors at the most, for where there are too few documents to resample.
    lowest = f1 - scores.gold**-0.5
    if documents.max() + 1 >= FEWEST_DOCUMENTS:
        lowest, highest = bootstrap_intervals(outcomes, documents, resamples=200)["f1"] or (0, 1)
        measured += f" (95% interval {100 * lowest:.0f} to {100 * highest:.0f})"

    if not scores.correct:
        logger.warning(
            "The model is not usable: it finds no dev entity. Give more data or another encoder. "
            "If you set --epochs, leave that out: a small corpus then gets enough updates."
        )
    elif f1 < _DRAFT:
        logger.warning("The model is not usable yet: %s.", measured)
    elif f1 < _USABLE:
        logger.info("The model is usable as a first draft, for a person to correct: %s.", measured)
    elif lowest < _DRAFT:
        logger.info("The model may be usable, but the dev set is too small to tell: %s.", measured)
    else:
        logger.info("The model is usable: %s.", measured)
    _log_labels(outcomes, train, dev)


def _log_labels(outcomes: Outcomes, train: Corpus, dev: Corpus) -> None:
    weak: list[tuple[float, str]] = []
    hard = []
    unjudged = []
    judged = dev.labels
    for label, count in sorted(train.labels.items()):
        f1 = outcomes.of_label(label).scores().f1 or 0.0
        name = printable(label)
        if judged[label] < _FEWEST_TO_JUDGE and count < _FEWEST_TO_LEARN:
            weak.append((-1, f"{name} (only {count})"))
        elif judged[label] < _FEWEST_TO_JUDGE:
            unjudged.append(f"{name} ({judged[label]})")
        elif f1 < _USABLE and count < _PLENTY:
            weak.append((f1, f"{name} (F1 {100 * f1:.0f} from {count})"))
        elif f1 < _USABLE:
            hard.append(f"{name} (F1 {100 * f1:.0f} from {count})")
    if weak:
        listed = ", ".join(text for _, text in sorted(weak))
        logger.info("These labels need more examples, the weakest first: %s.", listed)
    if unjudged:
        logger.info("The dev set has too few of these to judge them: %s.", ", ".join(unjudged))
    if hard:
        logger.info(
            "These are weak despite many examples: %s. Check that they are labelled consistently, "
            "or try a larger encoder.",
            ", ".join(hard),
        )


def with_growth(
    model: Extractor, scored: list[ScoredText], start: Start, dev: Corpus, device: Device
) -> Extractor:
    """Record how well a model has learnt its new labels, and kept those that it was taught.

    Args:
        model: A model that `start` taught.
        scored: Its scores on `dev`.
        start: The model that it was trained from.
        dev: Where it has an entity of a new label, the old ones are meant to change.
        device: Where to run `start`.
    """
    training = model.manifest.training
    assert training is not None
    new_labels = sorted(set(model.labels) - set(start.labels))

    def taught_entities(found: list[list[Entity]]) -> list[list[Entity]]:
        kept = []
        for entities, example in zip(found, dev.examples, strict=True):
            new = [span for span in example.entities if span.label in new_labels]
            old = [entity for entity in entities if entity.label in training.taught_labels]
            kept.append([entity for entity in old if not any(map(entity.span.overlaps, new))])
        return kept

    # A bundle runs on ONNX Runtime, which may not have the GPU that PyTorch has.
    device = "cpu" if device == "cpu" else "auto"
    before = Extractor.load(start.location, device, warn=False).at("best").find(dev.texts)
    agreement = span_agreement(taught_entities(before), taught_entities(model.decode_all(scored)))
    outcomes = outcomes_of(model, scored, dev)
    f1 = {}
    for label in new_labels:
        f1[label] = outcomes.of_label(label).scores().f1 if dev.labels[label] else None
    growth = {"agreement": agreement, "new_label_f1": f1}
    return model.changed(training=training.model_copy(update=growth))
