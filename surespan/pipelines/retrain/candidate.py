"""The stages that make a candidate: tune, train, distill, calibrate, export and parity."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.history import Parity
from surespan.artifacts.workspace import Workspace, content_hash
from surespan.errors import GateError
from surespan.export.limits import holds_on_both
from surespan.extras import library_versions
from surespan.io.files import remove
from surespan.pipelines.calibrate import calibrate
from surespan.pipelines.distill import distill
from surespan.pipelines.export import export
from surespan.pipelines.parity import parity
from surespan.pipelines.retrain.inputs import Inputs
from surespan.pipelines.retrain.recipe import Distill, Recipe
from surespan.pipelines.train import train
from surespan.pipelines.tune import tune
from surespan.records import digest
from surespan.training.config import TrainConfig, working_folder
from surespan.training.defaults import with_defaults
from surespan.training.distill.config import DistillConfig
from surespan.training.tracking import Tracked
from surespan.training.tuning.search import Search, with_values

logger = logging.getLogger(__name__)


@dataclass
class CandidateModel:
    """The last model that was made: the bundle, unless a gate failed on the way."""

    folder: Path
    best_trial: dict[str, Any] | None = None
    parity: dict[str, Parity] = field(default_factory=dict)
    failure: str | None = None


class CandidateBuilder:
    """Runs the stages that make a candidate, and skips each whose inputs have not changed.

    A stage's `inputs` are hashed into the workspace. A change to their shape would make every
    stored retraining folder run that stage again.

    Args:
        recipe: The settings. Stages write under its `out`.
        inputs: The corpora, whose copies have been written.
        work: The records of earlier runs.
        tracked: The run in MLflow, which training logs to.
        progress: Whether to show bars.
    """

    def __init__(
        self, recipe: Recipe, inputs: Inputs, work: Workspace, tracked: Tracked, *, progress: bool
    ) -> None:
        self._sections = recipe.sections
        self._out = recipe.training.out
        self._inputs = inputs
        self._work = work
        self._tracked = tracked
        self._progress = progress
        copies = {"train": inputs.copy_of("train"), "dev": inputs.copy_of("dev")}
        config = with_values(recipe.training, copies)
        self._config = with_defaults(config, inputs.start, inputs.corpora["train"])

    def build(self) -> CandidateModel:
        """Run the stages. A failed gate ends them, and is the result's `failure`."""
        best_trial = None
        tuned_values = {}
        if self._sections.tune:
            best_trial = self._tune(self._sections.tune)
            tuned_values = best_trial["values"]
        candidate = CandidateModel(self._train(tuned_values), best_trial)
        if self._sections.distill:
            candidate.folder = self._distill(candidate.folder, self._sections.distill)
        try:
            calibrated = self._calibrate(candidate.folder)
            candidate.folder = calibrated
            candidate.folder = self._export(calibrated)
        except GateError as error:
            candidate.failure = str(error)
            return candidate
        candidate.parity = self._parity(calibrated, candidate.folder)
        self._apply_parity(candidate)
        return candidate

    def _apply_parity(self, candidate: CandidateModel) -> None:
        """Refuse a candidate for a graph that must pass, and leave out any other that fails."""
        on_dev = read_manifest(candidate.folder).parity
        left_out = {}
        for precision, result in candidate.parity.items():
            if result.passed:
                continue
            reason = (
                f"on the held-out data the {precision} graph does not answer as PyTorch does: "
                f"{result.failures()}"
            )
            if precision == "fp32":
                candidate.failure = f"{reason}. Train again."
                return
            if holds_on_both(on_dev[precision], result):
                continue
            if self._sections.export.graphs:
                candidate.failure = f"{reason}. Leave it out of export.precision."
                return
            logger.warning("Left out: %s.", reason)
            left_out[precision] = result
        trimmed = self._out / "trimmed"
        remove(trimmed)
        if left_out:
            # Here, as it needs [train], and `rollback` imports this package without it.
            from surespan.export.bundle import copy_without

            copy_without(candidate.folder, left_out, trimmed)
            candidate.folder = trimmed

    def _training_inputs(self, config: TrainConfig) -> list[Any]:
        hashes = self._inputs.hashes
        return [config.identity(), hashes["train"], hashes["dev"], hashes["sources"]]

    def _tune(self, search: Search) -> dict[str, Any]:
        settings = search.model_dump(exclude={"trials", "prune"})
        is_grid = search.is_grid(search.spaces(self._config))
        study = [self._training_inputs(self._config), settings, is_grid]
        # Named by what makes trials comparable: more trials go on, and new data starts afresh.
        out = self._out / "tune" / f"search-{digest(study)[:16]}"
        config = with_values(self._config, {"out": out, "resume": False})
        best: dict[str, Any] = self._work.stage(
            "tune",
            lambda: asdict(tune(config, search, progress=self._progress).best),
            inputs=[study, search.trials, search.prune],
        )
        return best

    def _train(self, tuned: dict[str, Any]) -> Path:
        out = self._out / "run"
        config = with_values(self._config, {**tuned, "out": out, "resume": True})

        corpora = self._inputs.corpora
        originals = corpora["train"].fingerprints("train") | corpora["dev"].fingerprints("dev")

        def make() -> str:
            run = train(
                config,
                tracked=self._tracked,
                copied_from=originals,
                overwrite=True,
                progress=self._progress,
            )
            return run.weights_sha256

        self._work.stage(
            "train",
            make,
            inputs=self._training_inputs(config),
            output=out,
            unfinished=working_folder(out),
        )
        return out

    def _distill(self, run: Path, section: Distill) -> Path:
        out = self._out / "distilled"
        hashes = self._inputs.hashes
        config = DistillConfig(**section.model_dump(include=set(DistillConfig.model_fields)))
        unseen = [role for role in ("calibration", "held_out") if role in hashes]
        texts, text_field = self._inputs.folder / "train.jsonl", "text"
        if section.texts:
            texts, text_field = section.texts, section.text_field

        def make() -> None:
            distill(
                run,
                texts=texts,
                text_field=text_field,
                out=out,
                dev=self._inputs.copy_of("dev"),
                train=self._inputs.copy_of("train"),
                unseen=[self._inputs.copy_of(role) for role in unseen],
                student=section.student,
                max_f1_loss=section.max_f1_loss,
                teacher_share=section.teacher_share,
                config=config,
                resume=True,
                overwrite=True,
                device=self._config.device,
                progress=self._progress,
            )

        settings = section.model_dump(exclude={"texts", "student", "checkpoint_minutes"})
        unseen_hashes = [hashes[role] for role in unseen]
        inputs = [content_hash(run), settings, [hashes["distill"], *unseen_hashes]]
        self._work.stage("distill", make, inputs=inputs, output=out, unfinished=working_folder(out))
        return out

    def _calibrate(self, run: Path) -> Path:
        out = self._out / "calibrated"
        section = self._sections.calibrate
        role = "calibration" if section.data else "dev"
        settings = section.model_dump(exclude={"data"})
        if section.target_recall is None:
            # Stored folders from before this setting have no such key among their inputs.
            del settings["target_recall"]

        def make() -> None:
            calibrate(
                run,
                data=self._inputs.copy_of(role),
                out=out,
                device=self._config.device,
                overwrite=True,
                progress=self._progress,
                **settings,
            )

        inputs = [content_hash(run), self._inputs.hashes[role], settings]
        self._work.stage("calibrate", make, inputs=inputs, output=out)
        return out

    def _export(self, run: Path) -> Path:
        out = self._out / "bundle"
        graphs = self._sections.export.graphs
        device = self._sections.serving.device

        def make() -> None:
            export(
                run,
                data=self._inputs.copy_of("dev"),
                out=out,
                precisions=graphs,
                device=device,
                overwrite=True,
                progress=self._progress,
            )

        inputs = [content_hash(run), self._inputs.hashes["dev"], graphs, device, library_versions()]
        self._work.stage("export", make, inputs=inputs, output=out)
        return out

    def _parity(self, run: Path, bundle: Path) -> dict[str, Parity]:
        """Check the saved bundle on text that is new to it. The export's gate ran on dev."""
        data = self._inputs.copy_of("held_out")
        device = self._sections.serving.device

        def make() -> dict[str, Any]:
            results = parity(run, bundle, data=data, device=device, progress=self._progress)
            return {precision: result.model_dump() for precision, result in results.items()}

        inputs = [content_hash(bundle), self._inputs.hashes["held_out"], device, library_versions()]
        stored = self._work.stage("parity", make, inputs=inputs)
        return {precision: Parity.model_validate(result) for precision, result in stored.items()}
