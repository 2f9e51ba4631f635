"""Tuning each method, training each distinct model once for each seed, and gathering figures."""

import logging
import shutil
from functools import partial
from pathlib import Path

from surespan.artifacts.folder import check_work_folder
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import MANIFEST
from surespan.eval.study.render import plot, tables
from surespan.eval.study.results import Confidence, MethodResults, Results, SeedResult
from surespan.extractor import Extractor
from surespan.extras import library_versions
from surespan.files import replacing_file
from surespan.pipelines.augment import PERPLEXITY_MODEL
from surespan.pipelines.compare.measuring import OpenTest, measure
from surespan.pipelines.compare.plan import Plan
from surespan.pipelines.compare.work import Work, key_of
from surespan.pipelines.train import require_one_process, train, training_inputs
from surespan.pipelines.tune import Tuned, tune
from surespan.records import Record
from surespan.spans import Example
from surespan.training.augment import new_examples
from surespan.training.config import TrainConfig
from surespan.training.identity import training_identity
from surespan.training.tuning.search import Search, with_values

logger = logging.getLogger(__name__)

RESULTS, TABLES, PLOT = "results.json", "tables.md", "plot.svg"


class _Perplexity(Record):
    value: float | None


def compare(plan: Plan, *, progress: bool = False) -> Results:
    """Do whatever the study still lacks, then write its results, tables and plot to `plan.out`."""
    require_one_process("compare", "Start it once for each worker.")
    check_work_folder(plan.out, "a study")
    results = _Runner(plan, progress).results()
    results.write(plan.out / RESULTS)
    write_summary(results, plan.out)
    return results


def write_summary(results: Results, folder: Path) -> None:
    for name, render in ((TABLES, tables), (PLOT, plot)):
        with replacing_file(folder / name) as stream:
            stream.write(render(results))


class _Runner:
    def __init__(self, plan: Plan, progress: bool) -> None:
        self._plan, self._progress = plan, progress
        untuned = plan.untuned()
        _, self._train, self._dev = training_inputs(untuned[plan.baseline])
        self._data = {"train": self._train.fingerprint(), "dev": self._dev.fingerprint()}
        self._tests = {n: OpenTest.of(t, self._train, self._dev) for n, t in plan.tests.items()}
        self._tests_key = key_of([(name, test.identity()) for name, test in self._tests.items()])
        self._bases = {config.model: locate(config.model) for config in untuned.values()}
        self._keys: dict[str, str] = {}
        self._work = Work(plan.out)

    def results(self) -> Results:
        configs, tuned = self._tune()
        runs = {
            name: [with_values(config, {"seed": seed}) for seed in self._plan.seeds]
            for name, config in configs.items()
        }
        wanted: dict[str, tuple[str, TrainConfig, list[Confidence]]] = {}
        for name, method in self._plan.methods.items():
            for config in runs[name]:
                wanted.setdefault(self._key(config), (name, config, []))[2].append(
                    method.confidence
                )
        self._work.share({key: partial(self._run, *task) for key, task in wanted.items()})

        methods = {
            name: MethodResults(
                base_model=self._bases[configs[name].model].origin,
                settings={k: v for k, v in configs[name].identity().items() if k != "seed"},
                confidence=method.confidence,
                tuned=tuned[name].best.values if name in tuned else {},
                trials=len(tuned[name].trials) if name in tuned else 0,
                seeds=[self._gathered(config, method.confidence) for config in runs[name]],
            )
            for name, method in self._plan.methods.items()
        }
        tests = {f"test {name}": test.corpus.fingerprint() for name, test in self._tests.items()}
        return Results(
            baseline=self._plan.baseline,
            data=self._data | tests,
            train_perplexity=self._perplexity(None),
            libraries=library_versions(),
            methods=methods,
        )

    def _tune(self) -> tuple[dict[str, TrainConfig], dict[str, Tuned]]:
        """Searches run under the first seed. Methods with the same training share one."""
        configs: dict[str, TrainConfig] = {}
        found: dict[str, Tuned] = {}
        keys: dict[str, str] = {}

        def search_for(key: str, config: TrainConfig, search: Search) -> None:
            config = with_values(config, {"out": self._work.folder / f"search-{key}"})
            found[key] = tune(config, search, progress=self._progress)

        while len(configs) < len(self._plan.methods):
            ready, tasks = {}, {}
            for name, method in self._plan.methods.items():
                if name not in configs and method.like in (None, *configs):
                    config = method.config(self._plan.recipe, configs)
                    ready[name] = config = with_values(config, {"seed": self._plan.seeds[0]})
                    if search := method.search:
                        keys[name] = key_of(
                            self._key(config), search.model_dump(exclude={"trials"})
                        )
                        tasks[keys[name]] = partial(search_for, keys[name], config, search)
            self._work.share(tasks)
            configs |= {n: found[keys[n]].config if n in keys else c for n, c in ready.items()}
        return configs, {name: found[key] for name, key in keys.items()}

    def _key(self, config: TrainConfig) -> str:
        written = config.model_dump_json()
        if written not in self._keys:
            self._keys[written] = key_of(training_identity(config, self._train, self._dev))
        return self._keys[written]

    def _result_key(self, config: TrainConfig, confidence: Confidence) -> str:
        return key_of(self._key(config), confidence, self._tests_key)

    def _run(self, name: str, config: TrainConfig, confidences: list[Confidence]) -> None:
        folder = self._work.folder / f"run-{self._key(config)}"
        keys = {confidence: self._result_key(config, confidence) for confidence in confidences}
        if missing := [c for c, key in keys.items() if not self._work.find(key, SeedResult)]:
            logger.info("%s, seed %d (%s):", name, config.seed, folder)
            if not (folder / MANIFEST).exists():
                train(
                    with_values(config, {"out": folder, "resume": True}),
                    calibrated=self._plan.keep_runs,
                    on_augmented=partial(self._perplexity, config),
                    progress=self._progress,
                )
            run = Extractor.load(folder, device=config.device)
            assert run.manifest.training is not None
            best = run.manifest.training.best
            for confidence, tests in measure(
                run, missing, self._dev, self._tests, seed=config.seed, progress=self._progress
            ):
                result = SeedResult(
                    seed=config.seed, best_epoch=best.epoch, dev_f1=best.dev_f1, tests=tests
                )
                self._work.store(keys[confidence], result)
        self._perplexity(config)
        if not self._plan.keep_runs and folder.exists():
            (folder / MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(folder)

    def _gathered(self, config: TrainConfig, confidence: Confidence) -> SeedResult:
        result = self._work.find(self._result_key(config, confidence), SeedResult)
        assert result is not None
        return result.model_copy(update={"perplexity": self._perplexity(config)})

    def _perplexity(
        self, config: TrainConfig | None, examples: list[Example] | None = None
    ) -> float | None:
        """Of the new examples that `config` gives under the first seed, or of the train set."""
        model = self._plan.perplexity
        if not model or (config and (not config.augment or config.seed != self._plan.seeds[0])):
            return None
        model = PERPLEXITY_MODEL if model is True else model
        key = key_of(model, self._key(config) if config else self._data["train"].sha256)
        if (stored := self._work.find(key, _Perplexity)) is None:
            from surespan.training.augment.perplexity import PerplexityScorer

            if config is None:
                examples = self._train.examples
            elif examples is None:
                examples = new_examples(self._train, config, encoder=self._bases[config.model])
            scorer = PerplexityScorer(locate(model), config.device if config else "cpu")
            stored = _Perplexity(value=scorer([e.text for e in examples], progress=self._progress))
            self._work.store(key, stored)
        return stored.value
