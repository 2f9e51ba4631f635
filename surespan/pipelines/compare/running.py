"""Training each distinct model of a study once for each seed, and gathering the figures."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from surespan.artifacts.folder import check_work_folder
from surespan.artifacts.manifest import MANIFEST
from surespan.artifacts.workspace import Workspace
from surespan.eval.study.results import Confidence, Figures, MethodResults, SeedResult, StudyResults
from surespan.extractor import Extractor
from surespan.io.files import write_text
from surespan.pipelines.compare.inputs import StudyInputs
from surespan.pipelines.compare.measuring import Measured, OpenTest, measure
from surespan.pipelines.compare.outputs import PLOT, RESULTS, TABLES, check_outputs, write_summary
from surespan.pipelines.compare.perplexity import Perplexities
from surespan.pipelines.compare.plan import Plan
from surespan.pipelines.compare.searching import tune_methods
from surespan.pipelines.train import require_one_process, train
from surespan.pipelines.tune import Tuned
from surespan.training.config import TrainConfig
from surespan.training.tuning.search import with_values

logger = logging.getLogger(__name__)


def compare(plan: Plan, *, overwrite: bool = False, progress: bool = False) -> StudyResults:
    """Do whatever the study still lacks, then write its results, tables and plot to `plan.out`.

    Args:
        plan: From `read_plan`.
        overwrite: Replace files of those names that no study wrote.
        progress: Show progress bars.
    """
    require_one_process("compare", "Start it once for each worker.")
    check_work_folder(plan.out, "a study")
    check_outputs(plan.out, [RESULTS, TABLES, PLOT], overwrite=overwrite)
    inputs = StudyInputs(plan)
    results = _Runner(plan, inputs, progress=progress).run()
    sources = inputs.slice_sources()
    write_text(plan.out / RESULTS, results.model_dump_json(indent=2) + "\n", sources=sources)
    write_summary(results, plan.out, sources=sources, overwrite=overwrite)
    return results


@dataclass
class _Model:
    """One model to train and measure, for all the methods that differ only in their confidence."""

    # The first of those methods, for the log.
    method: str
    config: TrainConfig
    # Where a search may have left this very model, as its best trial.
    trial: Path | None
    confidences: list[Confidence] = field(default_factory=list)


class _Runner:
    def __init__(self, plan: Plan, inputs: StudyInputs, *, progress: bool) -> None:
        self._plan = plan
        self._inputs = inputs
        self._progress = progress
        self._work = Workspace(plan.out / "work")
        self._perplexities = Perplexities(plan, inputs, self._work, progress=progress)
        # The versions of each library that the gathered figures were measured with.
        self._versions: dict[str, set[str]] = defaultdict(set)

    def run(self) -> StudyResults:
        configs, tuned = tune_methods(self._plan, self._inputs, self._work, progress=self._progress)
        tasks = {}
        for key, model in self._distinct_models(configs, tuned).items():
            tasks[key] = partial(self._complete, model)
        self._work.share(tasks)

        methods = {}
        for name in self._plan.methods:
            methods[name] = self._method_results(name, configs[name], tuned.get(name))
        libraries = {name: ", ".join(sorted(used)) for name, used in self._versions.items()}
        return StudyResults(
            baseline=self._plan.baseline,
            data=self._inputs.fingerprints(),
            train_perplexity=self._perplexities.of_train(),
            libraries=libraries,
            methods=methods,
        )

    def _under_each_seed(self, config: TrainConfig) -> list[TrainConfig]:
        return [with_values(config, {"seed": seed}) for seed in self._plan.seeds]

    def _distinct_models(
        self, configs: Mapping[str, TrainConfig], tuned: Mapping[str, Tuned]
    ) -> dict[str, _Model]:
        trials = {}
        for result in tuned.values():
            trials[self._inputs.run_key(result.config)] = result.best_run
        models: dict[str, _Model] = {}
        for name, method in self._plan.methods.items():
            for config in self._under_each_seed(configs[name]):
                key = self._inputs.run_key(config)
                if key not in models:
                    models[key] = _Model(name, config, trials.get(key))
                models[key].confidences.append(method.confidence)
        return models

    def _complete(self, model: _Model) -> None:
        """Train and measure one model, as far as its figures are not stored yet."""
        config = model.config
        folder = self._work.folder / f"run-{self._inputs.run_key(config)}"
        if model.trial and (model.trial / MANIFEST).exists() and not self._plan.keep_runs:
            folder = model.trial
        missing = self._missing_figures(model)
        if missing:
            logger.info("%s, seed %d (%s):", model.method, config.seed, folder)
            is_trained = (folder / MANIFEST).exists()
            if folder == model.trial or not is_trained:
                # Training again need not give the same model, and a seed's figures are of one.
                tests = list(self._inputs.tests.values())
                missing = dict.fromkeys(model.confidences, tests)
            if not is_trained:
                self._train(config, folder)
            self._measure(config, folder, missing)
        # Now, while this worker holds the model's lock, so that no other measures it too.
        self._perplexities.of_augmented(config)
        if not self._plan.keep_runs and folder.exists():
            (folder / MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(folder)

    def _missing_figures(self, model: _Model) -> dict[Confidence, list[OpenTest]]:
        missing: dict[Confidence, list[OpenTest]] = defaultdict(list)
        for confidence in dict.fromkeys(model.confidences):
            for test in self._inputs.tests.values():
                if not self._stored(model.config, confidence, test):
                    missing[confidence].append(test)
        return missing

    def _stored(
        self, config: TrainConfig, confidence: Confidence, test: OpenTest
    ) -> Measured | None:
        return self._work.read(self._inputs.result_key(config, confidence, test), Measured)

    def _train(self, config: TrainConfig, folder: Path) -> None:
        train(
            with_values(config, {"out": folder, "resume": True}),
            calibrated=self._plan.keep_runs,
            on_augmented=partial(self._perplexities.of_augmented, config),
            overwrite=True,
            progress=self._progress,
        )

    def _measure(
        self, config: TrainConfig, folder: Path, wanted: Mapping[Confidence, list[OpenTest]]
    ) -> None:
        run = Extractor.load(folder, device=config.device)
        _, _, dev = self._inputs.of(config)
        figures = measure(run, wanted, dev, seed=config.seed, progress=self._progress)
        for confidence, test, measured in figures:
            key = self._inputs.result_key(config, confidence, test)
            self._work.write(key, measured, sources=self._inputs.slice_sources())

    def _method_results(self, name: str, config: TrainConfig, tuned: Tuned | None) -> MethodResults:
        confidence = self._plan.methods[name].confidence
        start, _, _ = self._inputs.of(config)
        settings = config.identity()
        del settings["seed"]
        seeds = [self._seed_result(run, confidence) for run in self._under_each_seed(config)]
        return MethodResults(
            base_model=start.location.origin,
            settings=settings,
            confidence=confidence,
            tuned=tuned.best.values if tuned else {},
            trials=len(tuned.trials) if tuned else 0,
            seeds=seeds,
        )

    def _seed_result(self, config: TrainConfig, confidence: Confidence) -> SeedResult:
        tests: dict[str, Figures] = {}
        for name, test in self._inputs.tests.items():
            measured = self._stored(config, confidence, test)
            assert measured is not None
            tests[name] = measured.figures
            for value, figures in measured.slices.items():
                tests[f"{name}: {value}"] = figures
            for library, version in measured.libraries.items():
                self._versions[library].add(version)
        # The epoch and the calibrator are the same on every test set.
        assert measured is not None
        return SeedResult(
            seed=config.seed,
            best_epoch=measured.best.epoch,
            dev_f1=measured.best.dev_f1,
            fallback=None if measured.fitted == confidence else measured.fitted,
            perplexity=self._perplexities.of_augmented(config),
            tests=tests,
        )
