"""How natural a study's training text reads, and the examples that its augmenters add."""

from surespan.artifacts.locate import locate
from surespan.artifacts.workspace import Workspace, key_of
from surespan.backends.base import Device
from surespan.pipelines.augment import PERPLEXITY_MODEL
from surespan.pipelines.compare.inputs import StudyInputs
from surespan.pipelines.compare.plan import Plan
from surespan.records import Record
from surespan.spans import Example
from surespan.training.augment import new_examples
from surespan.training.config import TrainConfig
from surespan.training.identity import model_hash


class _Stored(Record):
    value: float | None


class Perplexities:
    """Measures each perplexity once, and stores it. All are None unless the plan asks for them."""

    def __init__(self, plan: Plan, inputs: StudyInputs, work: Workspace, *, progress: bool) -> None:
        self._inputs = inputs
        self._work = work
        self._progress = progress
        self._first_seed = plan.seeds[0]
        self._model = None
        if plan.perplexity is True:
            self._model = locate(PERPLEXITY_MODEL)
        elif plan.perplexity:
            self._model = locate(plan.perplexity)
        self._model_hash = self._model and model_hash(self._model)

    def of_train(self) -> float | None:
        """Return the perplexity of the training corpus."""
        if self._model is None:
            return None
        train = self._inputs.train
        key = key_of(self._model_hash, train.sha256())
        stored = self._work.read(key, _Stored)
        if stored is None:
            stored = self._measure(key, train.examples, "cpu")
        return stored.value

    def of_augmented(
        self, config: TrainConfig, examples: list[Example] | None = None
    ) -> float | None:
        """Return the perplexity of the examples that a recipe adds, under the first seed only.

        Args:
            config: The recipe, with its seed.
            examples: Those examples, if they are at hand. Otherwise they are made again.
        """
        if self._model is None or not config.augment or config.seed != self._first_seed:
            return None
        key = key_of(self._model_hash, self._inputs.run_key(config))
        stored = self._work.read(key, _Stored)
        if stored is None:
            if examples is None:
                start, train, _ = self._inputs.of(config)
                examples = new_examples(train, config, encoder=start.weights)
            stored = self._measure(key, examples, config.device)
        return stored.value

    def _measure(self, key: str, examples: list[Example], device: Device) -> _Stored:
        # It needs PyTorch, and drawing stored results again does not.
        from surespan.training.augment.perplexity import PerplexityScorer

        assert self._model is not None
        scorer = PerplexityScorer(self._model, device)
        texts = [example.text for example in examples]
        stored = _Stored(value=scorer(texts, progress=self._progress))
        self._work.write(key, stored)
        return stored
