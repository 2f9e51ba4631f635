"""Tuning each method, training each distinct model once for each seed, and gathering figures."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

from surespan.artifacts.folder import check_work_folder
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import MANIFEST
from surespan.artifacts.workspace import Workspace, key_of
from surespan.eval.study.measuring import Measured, OpenTest, measure
from surespan.eval.study.render import plot, tables
from surespan.eval.study.results import Confidence, Figures, MethodResults, SeedResult, StudyResults
from surespan.extractor import Extractor
from surespan.io.files import write_text
from surespan.io.outputs import OutputKind, check_output, marked
from surespan.pipelines.augment import PERPLEXITY_MODEL
from surespan.pipelines.compare.plan import Plan
from surespan.pipelines.train import require_one_process, train, training_inputs
from surespan.pipelines.tune import Tuned, tune
from surespan.records import Record
from surespan.spans import Example
from surespan.training.augment import new_examples
from surespan.training.config import TrainConfig
from surespan.training.defaults import with_defaults
from surespan.training.identity import model_hash, training_identity
from surespan.training.tuning.search import Search, with_values

logger = logging.getLogger(__name__)

RESULTS, TABLES, PLOT = "results.json", "tables.md", "plot.svg"
_OUTPUTS = {
    RESULTS: marked("a study's results", rb'^\{\s*"format_version": \d+,\s*"baseline"'),
    TABLES: marked("a study's tables", rb"^Points out of 100: the mean and standard deviation"),
    PLOT: OutputKind("a study's plot", lambda path: b"ticks: seeds; bars:" in path.read_bytes()),
}


class _Perplexity(Record):
    value: float | None


def compare(plan: Plan, *, overwrite: bool = False, progress: bool = False) -> StudyResults:
    """Do whatever the study still lacks, then write its results, tables and plot to `plan.out`.

    Args:
        plan: From `read_plan`.
        overwrite: Replace files of those names that no study wrote.
    """
    require_one_process("compare", "Start it once for each worker.")
    check_work_folder(plan.out, "a study")
    for name, kind in _OUTPUTS.items():
        check_output(plan.out / name, kind, overwrite=overwrite)
    runner = _Runner(plan, progress)
    results = runner.results()
    write_text(plan.out / RESULTS, results.model_dump_json(indent=2) + "\n", sources=runner.sources)
    write_summary(results, plan.out, sources=runner.sources, overwrite=overwrite)
    return results


def write_summary(
    results: StudyResults, folder: Path, *, sources: Sequence[Path] = (), overwrite: bool = False
) -> None:
    """Write the tables and the plot, no more open than `sources`, which name the slices."""
    for name in (TABLES, PLOT):
        check_output(folder / name, _OUTPUTS[name], overwrite=overwrite)
    for name, render in ((TABLES, tables), (PLOT, plot)):
        write_text(folder / name, render(results), sources=sources)


class _Runner:
    def __init__(self, plan: Plan, progress: bool) -> None:
        self._plan, self._progress = plan, progress
        untuned = plan.untuned()
        _, self._train, self._dev = training_inputs(untuned[plan.baseline])
        self._data = {"train": self._train.fingerprint(), "dev": self._dev.fingerprint()}
        self._tests = {n: OpenTest.of(t, self._train, self._dev) for n, t in plan.tests.items()}
        self._dev_documents = key_of(self._dev.document_numbers().tolist())
        self._bases = {config.model: locate(config.model) for config in untuned.values()}
        self._keys: dict[str, str] = {}
        # A model or word list that is missing fails here, before any training.
        for config in untuned.values():
            self._key(config)
        self._scorer = None
        if name := plan.perplexity:
            scorer = locate(PERPLEXITY_MODEL if name is True else name)
            self._scorer = scorer, model_hash(scorer)
        self._libraries: dict[str, set[str]] = defaultdict(set)
        self._work = Workspace(plan.out / "work")
        # A slice is named by a value of its test set's field. Nothing else in a result is text.
        self.sources: list[Path] = []
        for test in self._tests.values():
            if test.slices:
                self.sources += test.corpus.files

    def results(self) -> StudyResults:
        configs, tuned = self._tune()
        runs = {
            name: [with_values(config, {"seed": seed}) for seed in self._plan.seeds]
            for name, config in configs.items()
        }
        wanted: dict[str, tuple[str, TrainConfig, list[Confidence]]] = {}
        for name, method in self._plan.methods.items():
            for config in runs[name]:
                _, _, confidences = wanted.setdefault(self._key(config), (name, config, []))
                confidences.append(method.confidence)
        trials = {self._key(found.config): found.best_run for found in tuned.values()}
        self._work.share(
            {key: partial(self._run, *task, trials.get(key)) for key, task in wanted.items()}
        )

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
        return StudyResults(
            baseline=self._plan.baseline,
            data=self._data | tests,
            train_perplexity=self._perplexity(None),
            libraries={name: ", ".join(sorted(used)) for name, used in self._libraries.items()},
            methods=methods,
        )

    def _tune(self) -> tuple[dict[str, TrainConfig], dict[str, Tuned]]:
        """Tune each method under the first seed. Methods with the same training share trials."""
        configs: dict[str, TrainConfig] = {}
        found: dict[str, Tuned] = {}

        def search_for(key: str, methods: dict[str, tuple[TrainConfig, Search]]) -> None:
            for name, (config, search) in methods.items():
                config = with_values(config, {"out": self._work.folder / f"search-{key}"})
                found[name] = tune(
                    config,
                    search,
                    within_budget=True,
                    # A run that is kept is calibrated, which a trial is not.
                    keep_best=not self._plan.keep_runs,
                    progress=self._progress,
                )

        while len(configs) < len(self._plan.methods):
            ready = {}
            searches: dict[str, dict[str, tuple[TrainConfig, Search]]] = defaultdict(dict)
            for name, method in self._plan.methods.items():
                if name not in configs and method.like in (None, *configs):
                    config = method.config(self._plan.recipe, configs)
                    ready[name] = config = with_values(config, {"seed": self._plan.seeds[0]})
                    if search := method.search:
                        config = with_defaults(config, self._train)
                        how = search.model_dump(exclude={"trials"})
                        key = key_of(self._key(config), how, search.is_grid(search.spaces(config)))
                        searches[key][name] = config, search
            self._work.share({key: partial(search_for, key, m) for key, m in searches.items()})
            configs |= {n: found[n].config if n in found else c for n, c in ready.items()}
        return {name: with_defaults(own, self._train) for name, own in configs.items()}, found

    def _key(self, config: TrainConfig) -> str:
        written = config.model_dump_json()
        if written not in self._keys:
            self._keys[written] = key_of(training_identity(config, self._train, self._dev))
        return self._keys[written]

    def _result_key(self, config: TrainConfig, confidence: Confidence, test: OpenTest) -> str:
        # A calibrator's folds follow the dev set's documents.
        return key_of(self._key(config), self._dev_documents, confidence, test.identity)

    def _run(
        self, name: str, config: TrainConfig, confidences: list[Confidence], trial: Path | None
    ) -> None:
        """Train and measure one model, which a search may have left in the folder `trial`."""
        folder = self._work.folder / f"run-{self._key(config)}"
        if trial and (trial / MANIFEST).exists() and not self._plan.keep_runs:
            folder = trial
        key = partial(self._result_key, config)
        wanted = {confidence: list(self._tests.values()) for confidence in confidences}
        missing: dict[Confidence, list[OpenTest]] = {}
        for confidence, test in product(wanted, self._tests.values()):
            if not self._work.read(key(confidence, test), Measured):
                missing.setdefault(confidence, []).append(test)
        if missing:
            logger.info("%s, seed %d (%s):", name, config.seed, folder)
            is_trained = (folder / MANIFEST).exists()
            if folder == trial or not is_trained:
                # Training again need not give the same model, and a seed's figures are of one.
                missing = wanted
            if not is_trained:
                train(
                    with_values(config, {"out": folder, "resume": True}),
                    calibrated=self._plan.keep_runs,
                    on_augmented=partial(self._perplexity, config),
                    overwrite=True,
                    progress=self._progress,
                )
            run = Extractor.load(folder, device=config.device)
            for confidence, test, measured in measure(
                run, missing, self._dev, seed=config.seed, progress=self._progress
            ):
                self._work.write(key(confidence, test), measured, sources=self.sources)
        self._perplexity(config)
        if not self._plan.keep_runs and folder.exists():
            (folder / MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(folder)

    def _gathered(self, config: TrainConfig, confidence: Confidence) -> SeedResult:
        tests: dict[str, Figures] = {}
        for name, test in self._tests.items():
            measured = self._work.read(self._result_key(config, confidence, test), Measured)
            assert measured is not None
            tests[name] = measured.figures
            tests |= {f"{name}: {value}": figures for value, figures in measured.slices.items()}
            for library, version in measured.libraries.items():
                self._libraries[library].add(version)
        assert measured is not None
        return SeedResult(
            seed=config.seed,
            best_epoch=measured.best.epoch,
            dev_f1=measured.best.dev_f1,
            fallback=None if measured.fitted == confidence else measured.fitted,
            perplexity=self._perplexity(config),
            tests=tests,
        )

    def _perplexity(
        self, config: TrainConfig | None, examples: list[Example] | None = None
    ) -> float | None:
        """The perplexity of the examples that `config` adds under the first seed, or of train."""
        is_scored = not config or (config.augment and config.seed == self._plan.seeds[0])
        if not (self._scorer and is_scored):
            return None
        model, files = self._scorer
        key = key_of(files, self._key(config) if config else self._data["train"].sha256)
        stored = self._work.read(key, _Perplexity)
        if stored is None:
            from surespan.training.augment.perplexity import PerplexityScorer

            if config is None:
                examples = self._train.examples
            elif examples is None:
                examples = new_examples(self._train, config, encoder=self._bases[config.model])
            scorer = PerplexityScorer(model, config.device if config else "cpu")
            stored = _Perplexity(value=scorer([e.text for e in examples], progress=self._progress))
            self._work.write(key, stored)
        return stored.value
