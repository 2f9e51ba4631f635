"""A study's corpora and models, and the keys under which its work on them is stored."""

from pathlib import Path

from surespan.artifacts.workspace import key_of
from surespan.corpus import Corpus
from surespan.eval.study.results import Confidence
from surespan.pipelines.compare.measuring import OpenTest
from surespan.pipelines.compare.plan import Plan
from surespan.pipelines.train import training_inputs
from surespan.records import Fingerprint
from surespan.training.config import TrainConfig
from surespan.training.defaults import with_defaults
from surespan.training.identity import training_identity
from surespan.training.start import Start


class StudyInputs:
    """Reads all that a plan names, so that anything missing fails before any training.

    Attributes:
        train, dev: The corpora that all methods share.
        tests: The test sets, by name.
    """

    def __init__(self, plan: Plan) -> None:
        configs = plan.untuned()
        self._by_model: dict[tuple[str, bool], tuple[Start, Corpus, Corpus]] = {}
        _, self.train, self.dev = self.of(configs[plan.baseline])
        labels = []
        for config in configs.values():
            start, _, _ = self.of(config)
            labels.append({*start.labels, *self.train.labels})
        self.tests = {}
        for name, test in plan.tests.items():
            self.tests[name] = OpenTest.of(test, self.train, self.dev, set.intersection(*labels))
        self._dev_documents = key_of(self.dev.document_numbers().tolist())
        self._run_keys: dict[str, str] = {}
        # Hashing opens each word list and each of MELM's models.
        for config in configs.values():
            self.run_key(config)

    def of(self, config: TrainConfig) -> tuple[Start, Corpus, Corpus]:
        """Return a recipe's `training_inputs`. What the corpora are silent on differs by model."""
        key = config.model, config.replace_labels
        if key not in self._by_model:
            self._by_model[key] = training_inputs(config)
        return self._by_model[key]

    def with_defaults(self, config: TrainConfig) -> TrainConfig:
        """Fill in what suits a recipe's model and the size of the corpus."""
        start, train, _ = self.of(config)
        return with_defaults(config, start, train)

    def run_key(self, config: TrainConfig) -> str:
        """Return a key that two recipes share if they train the same model."""
        recipe = config.model_dump_json()
        if recipe not in self._run_keys:
            self._run_keys[recipe] = key_of(training_identity(config, *self.of(config)))
        return self._run_keys[recipe]

    def result_key(self, config: TrainConfig, confidence: Confidence, test: OpenTest) -> str:
        """Return the key of one model's figures on one test set, under one kind of confidence."""
        # A calibrator's folds follow the dev set's documents.
        return key_of(self.run_key(config), self._dev_documents, confidence, test.identity)

    def fingerprints(self) -> dict[str, Fingerprint]:
        """Return each corpus's fingerprint by its role, as `StudyResults.data` holds them."""
        by_role = {"train": self.train.fingerprint(), "dev": self.dev.fingerprint()}
        for name, test in self.tests.items():
            by_role[f"test {name}"] = test.corpus.fingerprint()
        return by_role

    def slice_sources(self) -> list[Path]:
        """List the files whose field values name slices. Nothing else in a result is their text."""
        files: list[Path] = []
        for test in self.tests.values():
            if test.slices:
                files += test.corpus.files
        return files
