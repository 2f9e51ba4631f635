"""What a fit to several corpora did for each of them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from surespan.calibration.data import CalibrationData
from surespan.calibration.methods import Fitted
from surespan.calibration.rules import in_lower_case
from surespan.calibration.sample import Sample
from surespan.eval.metrics import Outcomes, Scores
from surespan.extractor import Extractor


@dataclass(frozen=True)
class CorpusFit:
    """One corpus's scores under the model as it was given, and as it is now."""

    name: str
    before: Scores
    after: Scores
    # Under a calibration that was fitted on the other corpora alone, if there are any.
    left_out: Scores | None
    # The F1 of its lower-case copy before and after, if case is restored now and was not.
    lower_case_f1: tuple[float, float] | None


def compare_corpora(
    data: CalibrationData,
    models: tuple[Extractor, Extractor],
    outcomes: tuple[Outcomes, Outcomes],
    fitted: Fitted,
    sample: Sample,
) -> list[CorpusFit]:
    """Score each corpus before and after a fit, and under a fit that left it out.

    Args:
        data: The corpora.
        models: The model under its old rules, and under its new ones.
        outcomes: The entities of all corpora, before the fit and after it.
        fitted, sample: The fit, and the spans that it was made on.
    """
    old_model, new_model = models
    all_before, all_after = outcomes
    sizes = [len(corpus.examples) for corpus in data.corpora]
    corpus_of_example = np.repeat(range(len(sizes)), sizes)

    fits = []
    for index, corpus in enumerate(data.corpora):
        before = all_before.of_examples(corpus_of_example == index)
        after = all_after.of_examples(corpus_of_example == index)
        lower_case_f1 = None
        if new_model.manifest.case_rule and not old_model.manifest.case_rule:
            lower = [in_lower_case(corpus)]
            lower_case_f1 = data.scorer.f1(old_model, lower), data.scorer.f1(new_model, lower)
        left_out = _left_out(fitted, sample, data.documents[index], after)
        fits.append(
            CorpusFit(corpus.name, before.scores(), after.scores(), left_out, lower_case_f1)
        )
    return fits


def _left_out(
    fitted: Fitted, sample: Sample, documents: NDArray[np.intp], outcomes: Outcomes
) -> Scores | None:
    """Score one corpus, whose spans are `outcomes`, under a fit on the other corpora."""
    in_corpus = np.isin(sample.document, documents)
    if fitted.refit is None or in_corpus.all():
        return None
    calibration = fitted.refit(sample.without(documents))
    confidence = calibration.confidence(sample.candidates_at(in_corpus & ~sample.is_copy))
    return replace(outcomes, confidence=confidence).scores()
