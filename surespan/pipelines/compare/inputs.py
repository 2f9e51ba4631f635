"""A study's corpora and models, and the keys under which its work on them is stored."""

from pathlib import Path

from surespan.artifacts.locate import locate
from surespan.artifacts.workspace import key_of
from surespan.eval.study.results import Confidence
from surespan.pipelines.compare.measuring import OpenTest
from surespan.pipelines.compare.plan import Plan
from surespan.pipelines.train import training_inputs
from surespan.records import Fingerprint
from surespan.training.config import TrainConfig
from surespan.training.identity import training_identity


class StudyInputs:
    """Reads all that a plan names, so that anything missing fails before any training.

    Attributes:
        train, dev: The corpora that all methods share.
        tests: The test sets, by name.
        models: Where each encoder is, by the name that the plan gives.
    """

    def __init__(self, plan: Plan) -> None:
        configs = plan.untuned()
        _, self.train, self.dev = training_inputs(configs[plan.baseline])
        self.tests = {}
        for name, test in plan.tests.items():
            self.tests[name] = OpenTest.of(test, self.train, self.dev)
        self.models = {config.model: locate(config.model) for config in configs.values()}
        self._dev_documents = key_of(self.dev.document_numbers().tolist())
        self._run_keys: dict[str, str] = {}
        # Hashing opens each word list and each of MELM's models.
        for config in configs.values():
            self.run_key(config)

    def run_key(self, config: TrainConfig) -> str:
        """Return a key that two recipes share if they train the same model."""
        recipe = config.model_dump_json()
        if recipe not in self._run_keys:
            self._run_keys[recipe] = key_of(training_identity(config, self.train, self.dev))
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
