"""A corpus to a larger one."""

from dataclasses import dataclass, replace
from pathlib import Path

from surespan.artifacts.locate import ModelName, locate
from surespan.corpus import read_corpus
from surespan.corpus.saving import check_name, save_corpus
from surespan.errors import InputError
from surespan.extras import require
from surespan.io.files import PathName
from surespan.training.augment import new_examples
from surespan.training.config import AugmentConfig

PERPLEXITY_MODEL = "openai-community/gpt2"


@dataclass(frozen=True)
class Augmented:
    """Counts of examples, and the perplexity of each kind if that was asked for."""

    original: int
    new: int
    original_perplexity: float | None = None
    new_perplexity: float | None = None


def augment(
    data: PathName,
    config: AugmentConfig,
    *,
    out: PathName,
    perplexity_model: ModelName | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Augmented:
    """Write the examples of a corpus, and then new ones made from them.

    Args:
        data: The corpus.
        config: The augmenters and their settings.
        out: A JSON Lines or CoNLL file.
        perplexity_model: A causal language model that scores the old and the new texts.
        overwrite: Whether to replace a file that holds anything else than the result.
        progress: Show progress bars.
    """
    if not config.augment:
        raise InputError("no augmenter is named. Choose from lwtr, mr, sr, melm and case.")
    corpus = read_corpus(data)
    check_name(out, None, inputs=corpus.files)
    scorer = None
    if perplexity_model:
        require("torch", "transformers", extra="train", purpose="--perplexity")
        # Here, since it needs the extra.
        from surespan.training.augment.perplexity import PerplexityScorer

        scorer = PerplexityScorer(locate(perplexity_model), config.device)

    new = new_examples(corpus, config, progress=progress)
    larger = replace(corpus, examples=corpus.examples + new, file_words={})
    save_corpus(larger, Path(out), None, overwrite=overwrite)
    if scorer is None:
        return Augmented(len(corpus.examples), len(new))
    return Augmented(
        len(corpus.examples),
        len(new),
        original_perplexity=scorer(corpus.texts, progress=progress),
        new_perplexity=scorer([example.text for example in new], progress=progress),
    )
